// Kernels that finish the work of the larger ones, and the one that measures memory.
#pragma once

#include <cstring>

#include "kernels/map.h"

namespace lanewise::LANEWISE_TARGET {

// A plain loop, since compilers widen integers well.
template <class T>
void write_indices(const IndexTile& tile) {
  const IndexTile t = tile;
  for (Index row = 0; row < t.rows; ++row) {
    const Lane* __restrict positions = as<Lane>(t.positions) + row * t.position_spacing;
    Byte* __restrict y = t.y + row * t.y_stride;
    Index start = t.base + row * t.row_step;
    for (Index i = 0; i < t.columns; ++i, start += t.column_step) {
      UInt position;
      std::memcpy(&position, positions + i, sizeof position);
      const auto index = static_cast<T>(start + position);
      std::memcpy(y + i * kSize<T>, &index, sizeof index);
    }
  }
}

#if LANEWISE_LANE_IS_FLOAT
inline bool inverse_norms(const Byte* squares, Byte* factors, Index count, double least_norm) {
  Mask unsound = first_lanes(0);
  for_each_vector(count, [&](Index i, auto lanes) LANEWISE_INLINE_LAMBDA {
    const Vec total = select(in_use(lanes), load(as<Lane>(squares) + i, lanes), splat(1));
    const Vec norm = at_least(sqrt(total), splat(static_cast<Lane>(least_norm)));
    store(as<Lane>(factors) + i, select(less_equal(norm, Vec{}), Vec{}, 1 / norm), lanes);
    unsound = either(unsound, either(less(norm, splat(kLeastSoundNorm<Lane>)),
                                     less_equal(splat(kHighest), norm)));
  });
  return any(unsound);
}
#else
inline constexpr auto inverse_norms = nullptr;
#endif

// Reading and writing advance together, as they do in an operator. The last bytes of either array,
// less than a lane, are left out.
inline void touch(const Byte* source, Index source_bytes, Byte* sink, Index sink_bytes,
                  bool streaming) {
  const Lane* x = as<Lane>(source);
  Lane* y = as<Lane>(sink);
  const Index reads = source_bytes / kSize<Lane>, writes = sink_bytes / kSize<Lane>;
  const Index both = lesser(reads, writes);
  constexpr Index kAhead = 2048;
  const Index y_ahead = streaming ? 0 : kAhead;
  const auto fetch = [&](Index i, auto count) LANEWISE_INLINE_LAMBDA {
    prefetch<count.value * kSize<Lane>>(x + i, kAhead);
  };
  write_run(
      y, both, streaming, y_ahead,
      [&](Index i, auto lanes) LANEWISE_INLINE_LAMBDA { return load(x + i, lanes); }, fetch);
  write_run(
      y + both, writes - both, streaming, y_ahead,
      [](Index, auto) LANEWISE_INLINE_LAMBDA { return splat(1); }, [](Index, auto) {});
  IVec seen{};
  for_each_vector(reads - both, [&](Index i, auto lanes) LANEWISE_INLINE_LAMBDA {
    fetch(both + i, Count<kLanes>{});
    seen |= to_bits(load(x + both + i, lanes));
  });
  [[maybe_unused]] const volatile IVec keeps_the_loads = seen;
}

}  // namespace lanewise::LANEWISE_TARGET
