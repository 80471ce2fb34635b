// The outputs of a window form's tile that share their taps in depth and height, and the moving of
// their data.
#pragma once

#include "forms/window.h"

namespace lanewise::window {

enum : int { kPlanes = -5, kDepth, kHeight, kWidth, kChannels };

// Rows of pixels of channels. `part_offset` leads from a value to its position, if there is one.
struct Image {
  Byte* data;
  Index plane, row, pixel;
  Index part_offset;
};

struct Band {
  const WindowSchedule& s;
  const Tile& tile;
  Run depth, height;

  Index planes() const { return tile.size(kPlanes); }
  Index columns() const { return tile.size(kWidth); }
  Index channels() const { return tile.size(kChannels); }

  // The input rows from the first under the band to the last, or those of each window if fewer.
  Index converted_rows() const;
  // Brings `pixels` of those rows to the lanes' type, and points `x` and the taps of `t` there.
  void convert(const MapChain& reader, Index pixels, Byte* to, Image& x, WindowTile& t) const;

  Destination destination(const Operand& y, Walk walk, Slots slots) const;
  // A position counts from its window's corner, so the corner's own index is added.
  void write_indices(IndexKernel kernel, const Byte* positions, const Destination& to) const;
};

}  // namespace lanewise::window
