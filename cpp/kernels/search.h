// The arg-reductions of bool along dense rows, which can stop at the first byte that wins.
#pragma once

#include "kernels/table.h"
#include "simd/memory.h"

namespace lanewise::LANEWISE_TARGET {

// The position of the first byte that is `kWanted`, or else `length`.
template <bool kWanted>
LANEWISE_INLINE Index find_first(const Byte* x, Index length) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  const auto search_words = [&](Index i, Index end) LANEWISE_INLINE_LAMBDA {
    for (; i + kSize<std::uint64_t> <= end; i += kSize<std::uint64_t>) {
      std::uint64_t word;
      __builtin_memcpy(&word, x + i, sizeof word);
      // A borrow first reaches the top bit of the first zero byte.
      if (!kWanted) word = (word - kOnes) & ~word & (kOnes << 7);
      if (word != 0) return i + __builtin_ctzll(word) / 8;
    }
    while (i < end && (x[i] != Byte{}) != kWanted) ++i;
    return i;
  };
  const Index near = lesser(length, kCacheLine / 4);
  Index i = search_words(0, near);
  if (i < near) return i;
  using Bytes = VectorOf<std::uint8_t, sizeof(Vec)>::Type;
  const auto has_it = [&](int vectors) LANEWISE_INLINE_LAMBDA {
    Bytes extreme = same_bits<Bytes>(load(as<Lane>(x + i)));
    LANEWISE_UNROLL
    for (int k = 1; k < vectors; ++k) {
      const auto bytes = same_bits<Bytes>(load(as<Lane>(x + i) + k * kLanes));
      extreme = kWanted ? extreme | bytes : bytes < extreme ? bytes : extreme;
    }
    const UVec found = kWanted ? same_bits<UVec>(extreme) : same_bits<UVec>(extreme == 0);
    return any(less_equal(from_bits(found != 0), splat(-1)));
  };
  while (i + kChains * kSize<Vec> <= length && !has_it(kChains)) i += kChains * kSize<Vec>;
  while (i + kSize<Vec> <= length && !has_it(1)) i += kSize<Vec>;
  return search_words(i, length);
}

template <bool kWanted>
void search_rows(const FoldTile& t) {
  Lane* result = as<Lane>(t.results);
  for (Index batch = 0; batch < t.batches; ++batch) {
    for (Index row = 0; row < t.outputs; ++row, ++result) {
      const Index at = find_first<kWanted>(t.x + batch * t.batch_stride + row * t.stride, t.length);
      result[0] = (at < t.length) == kWanted;
      result[t.part_spacing] = static_cast<Lane>(at < t.length ? at : 0);
    }
  }
}

}  // namespace lanewise::LANEWISE_TARGET
