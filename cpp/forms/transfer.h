// Moves tiles between arrays of any strides and the dense memory that kernels work on.
#pragma once

#include <array>
#include <initializer_list>
#include <span>

#include "kernels/table.h"

namespace lanewise {

// Drops loops of extent 1 and joins those that continue one another. What is left stands at the
// end of `loops`, behind loops of extent 1, and is also the result.
std::span<StridedLoop> collapse(std::span<StridedLoop> loops);

// Calls body(x, y) at each point of `loops`, which go from the outside in.
template <class Body>
void for_each_offset(std::span<const StridedLoop> loops, const Byte* x, Byte* y, const Body& body) {
  if (loops.empty()) return body(x, y);
  for (Index i = 0; i < loops[0].extent; ++i) {
    for_each_offset(loops.subspan(1), x + i * loops[0].x_stride, y + i * loops[0].y_stride, body);
  }
}

// Kernels that a copy uses where they fit: for dense rows, which it prefetches, and to transpose.
struct Movers {
  MapKernel copy = nullptr;
  TransposeKernel transpose = nullptr;
};

TransposeKernel transposer_for(const Target& target, Index element_size);

// Copies elements of any size, bit for bit. `loops` go from the outside in.
void copy_box(const Byte* x, Byte* y, std::span<const StridedLoop> loops, Index element_size,
              Movers movers = {});

inline void copy_box(const Byte* x, Byte* y, std::initializer_list<StridedLoop> loops,
                     Index element_size, Movers movers = {}) {
  copy_box(x, y, std::span(loops.begin(), loops.size()), element_size, movers);
}

// Fills `count` bytes with copies of their first `period`.
void repeat(Byte* bytes, Index period, Index count);

template <class T>
Byte* bytes_of(T* p) {
  return reinterpret_cast<Byte*>(p);
}
template <class T>
const Byte* bytes_of(const T* p) {
  return reinterpret_cast<const Byte*>(p);
}

// Hardware prefetchers keep up with bare loads, but not with loops that also compute. This is about
// what memory delivers to one core in the time that one request takes.
inline constexpr Index kLookahead = 4096;

// The prefetch distance for reading rows of `run` bytes that lie `stride` apart.
inline Index lookahead(Index run, Index stride) {
  return run >= kLookahead || run == stride || stride == 0 ? kLookahead
                                                           : (kLookahead / run + 1) * stride;
}

inline constexpr Parameters kNoParameters{};

// Applies a map without coefficients to one dense run.
inline void map_run(MapKernel kernel, const Byte* x, Byte* y, Index count, double a = 0) {
  const Parameters parameters{{a}, {}, {}, {}};
  kernel({x, 0, y, 0, 1, count, &parameters, {}, false, 0, 0});
}

inline void copy_rows(MapKernel copy, const Byte* x, Byte* y, StridedLoop rows, Index columns) {
  copy({x,
        rows.x_stride,
        y,
        rows.y_stride,
        rows.extent,
        columns,
        &kNoParameters,
        {},
        false,
        kLookahead,
        kLookahead});
}

// Where a dense tile goes: the extent and byte stride of each of its loops, outermost first.
struct Destination {
  struct Axis {
    Index extent, stride;
  };
  Byte* data;
  DType type;
  std::array<Axis, 4> axes;  // Unused ones, at the front, have extent 1.

  Index count() const;
  bool dense() const;
};

// `tile` has the destination's type.
void write_tile(const void* tile, const Destination& to);

}  // namespace lanewise
