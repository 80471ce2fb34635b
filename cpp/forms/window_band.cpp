#include "forms/window_band.h"

namespace lanewise::window {

Index Band::converted_rows() const {
  const WindowAxis& axis = s.axes[1];
  const auto [count, taps] = std::pair(height.count, height.taps);
  return std::min((count - 1) * axis.step + (taps - 1) * axis.dilation + 1, count * taps);
}

void Band::convert(const MapChain& reader, Index pixels, Byte* to, Image& x, WindowTile& t) const {
  const WindowAxis& axis = s.axes[1];
  const Index lane = size_of(s.lane);
  const Index rows = converted_rows(), pixel = channels() * lane, row = pixels * pixel;
  const Index slice = rows * row, plane = depth.taps * slice;
  const bool by_window = rows == height.count * height.taps;
  const Index window = (by_window ? height.taps : axis.step) * row;
  StridedLoop loops[] = {{planes(), x.plane, plane},
                         {depth.taps, t.outer.stride, slice},
                         {by_window ? height.count : 1, x.row, window},
                         by_window ? StridedLoop{height.taps, t.inner.stride, row}
                                   : StridedLoop{rows, axis.x_stride, row},
                         {pixels, x.pixel, pixel},
                         {channels(), s.x.size(), lane}};
  reader.run(x.data, to, loops);
  x = {to, plane, window, pixel, 0};
  t.outer.stride = slice;
  t.inner.stride = (by_window ? 1 : axis.dilation) * row;
  t.x_ahead = 0;
}

Destination Band::destination(const Operand& y, Walk walk, Slots slots) const {
  const Index row = tile.stride(kHeight, walk);
  return {y.in(slots) + tile.offset(walk) + (height.begin - tile.start(kHeight)) * row,
          y.type,
          {{{planes(), tile.stride(kPlanes, walk)},
            {height.count, row},
            {columns(), tile.stride(kWidth, walk)},
            {channels(), tile.stride(kChannels, walk)}}}};
}

void Band::write_indices(IndexKernel kernel, const Byte* positions, const Destination& to) const {
  const auto& [front, top, left] = s.axes;
  const Index lane = size_of(s.lane);
  const Index size = size_of(to.type), row = columns() * channels();
  const Scratch staged(to.dense() ? 0 : to.count() * size);
  Byte* const indices = to.dense() ? to.data : staged.data();
  const Index corner = front.origin(depth.begin) * front.index_stride +
                       top.origin(height.begin) * top.index_stride +
                       left.origin(tile.start(kWidth)) * left.index_stride;
  const Index down = top.step * top.index_stride, along = left.step * left.index_stride;
  const Index rows = height.count;
  for (Index plane = 0; plane < planes(); ++plane) {
    const Byte* from = positions + plane * rows * row * lane;
    Byte* y = indices + plane * rows * row * size;
    if (channels() == 1) {
      kernel({from, row, y, row * size, rows, row, corner, down, along});
      continue;
    }
    for (Index i = 0; i < rows; ++i) {
      kernel({from + i * row * lane, channels(), y + i * row * size, channels() * size, columns(),
              channels(), corner + i * down, along, 0});
    }
  }
  if (!to.dense()) write_tile(indices, to);
}

}  // namespace lanewise::window
