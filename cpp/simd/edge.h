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
  // Loads the nearest whole vector that is inside the row, and slides its lanes into place. A
  // permutation fills the lanes whose source is -1.
  LANEWISE_INLINE Edge(Index first, Index width)
      : start_(greater(0, lesser(first, width - kLanes))) {
    const IVec lanes = lane_numbers() + splat_int(greater(-kLanes, lesser(kLanes, first - start_)));
    slide_ = make_permutation(((lanes >= 0) & (lanes < kLanes)) ? lanes : IVec{} - 1);
  }

  // The row must be at least a vector wide.
  template <class T>
  LANEWISE_INLINE Vec load_from(const T* row, Vec fill) const {
    return permute(load(row + start_), slide_, fill);
  }

 private:
  Index start_;
  IVec slide_;
#endif
};

#ifdef LANEWISE_HAS_MASKED_LOAD
inline constexpr Index kNarrowestEdgedRow = 1;
#else
inline constexpr Index kNarrowestEdgedRow = kLanes;
#endif

}  // namespace lanewise::LANEWISE_TARGET
