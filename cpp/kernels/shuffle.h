// Moves the elements of many small blocks in one way, a vector for each block.
#pragma once

#include "kernels/table.h"
#include "simd/picker.h"

namespace lanewise::LANEWISE_TARGET {

inline void shuffle_blocks(const ShuffleTile& tile) {
  const ShuffleTile t = tile;  // A copy can stay in registers: `y` cannot alias it.
  const Picker picker(t.picks.lanes);
  const Vec fill = load(as<Lane>(t.fill));
  const auto move = [&](auto loaded, auto stored) LANEWISE_INLINE_LAMBDA {
    for (Index i = 0; i < t.blocks.extent; ++i) {
      const Lane* x = as<Lane>(t.x + i * t.blocks.x_stride);
      Lane* y = as<Lane>(t.y + i * t.blocks.y_stride);
      prefetch<1>(y, t.blocks.extent * t.blocks.y_stride);  // For the tile that follows.
      store(y, picker(load(x, loaded), load(x + t.picks.gap, loaded), fill), stored);
    }
  };
  if (t.loaded < kLanes) return move(First{t.loaded}, First{t.stored});
  t.stored < kLanes ? move(All{}, First{t.stored}) : move(All{}, All{});
}

}  // namespace lanewise::LANEWISE_TARGET
