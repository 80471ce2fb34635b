// Loads vectors that hang over the ends of a row, touching nothing outside it.
#pragma once

#include "simd/memory.h"

namespace lanewise::LANEWISE_TARGET {

// Stands for elements [first, first + kLanes) of rows that hold [0, width). Making one costs more
// than using it, so it should serve many rows.
class Edge {
 public:
  Edge() = default;

#ifdef LANEWISE_HAS_MASKED_LOAD
  LANEWISE_INLINE Edge(Index first, Index width)
      : start_(first),
        real_(between(greater(0, lesser(kLanes, -first)),
                      greater(0, lesser(kLanes, width - first)))) {}

  template <class T>
  LANEWISE_INLINE Vec load_from(const T* row, Vec fill) const {
    if constexpr (std::is_same_v<T, Lane>) {
      return decode<T>(load_raw_masked(row + start_, real_, encode<T>(fill)));
    } else {
      return select(real_, decode<T>(load_raw_masked(row + start_, real_, Raw<T>{})), fill);
    }
  }

 private:
  Index start_;
  Mask real_;
#else
  // Loads the nearest whole blocks that are inside the row, and slides their lanes into place. A
  // permutation fills the lanes whose source is -1.
  __attribute__((noinline)) Edge(Index first, Index width) {
    IVec lanes = lane_numbers() & (kBlock - 1);
    LANEWISE_UNROLL
    for (int i = 0; i < kBlocks; ++i, first += kBlock) {
      starts_[i] = greater(0, lesser(first, width - kBlock));
      const IVec slide = splat_int(greater(-kBlock, lesser(kBlock, first - starts_[i])));
      lanes += kBlocks == 1 ? slide : slide & ((lane_numbers() & kBlock) == splat_int(i * kBlock));
    }
    slide_ = make_block_permutation(((lanes >= 0) & (lanes < kBlock)) ? lanes : IVec{} - 1);
  }

  // The row must be at least a block wide.
  template <class T>
  LANEWISE_INLINE Vec load_from(const T* row, Vec fill) const {
    const Raw<T> raw = load_blocks(row + starts_[0], row + starts_[kBlocks - 1]);
    return permute_blocks(decode<T>(raw), slide_, fill);
  }

 private:
  static constexpr int kBlocks = kLanes / kBlock;

  Index starts_[kBlocks];
  IVec slide_;
#endif
};

#ifdef LANEWISE_HAS_MASKED_LOAD
inline constexpr Index kNarrowestEdgedRow = 1;
#else
inline constexpr Index kNarrowestEdgedRow = kBlock;
#endif

}  // namespace lanewise::LANEWISE_TARGET
