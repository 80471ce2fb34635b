#include "forms/transfer.h"

#include <algorithm>
#include <cstring>

#include "runtime/dtype.h"
#include "runtime/nest.h"

namespace lanewise {
namespace {

// An innermost loop shorter than this costs more to start than to run, so a longer one takes over.
constexpr Index kShortLoop = 5;
constexpr Index kTinyPlane = 64;
constexpr StridedLoop kOnce{1, 0, 0};

template <class T>
T read(const Byte* p) {
  T value;
  std::memcpy(&value, p, sizeof value);
  return value;
}

template <class T>
inline __attribute__((always_inline)) void copy_run(const Byte* x, Byte* y, StridedLoop run) {
#pragma GCC unroll 4
  for (Index i = 0; i < run.extent; ++i) {
    const T value = read<T>(x + i * run.x_stride);
    std::memcpy(y + i * run.y_stride, &value, sizeof value);
  }
}

// Copies rows of kHalf to twice that many bytes, each as two pieces that may overlap. A call for
// each row would take longer.
template <Index kHalf>
void copy_short_rows(const Byte* x, Byte* y, StridedLoop rows, Index bytes) {
  if constexpr (kHalf > 1) {
    if (bytes < kHalf) return copy_short_rows<kHalf / 2>(x, y, rows, bytes);
  }
  const auto fetch = [](const Byte* p) {
    __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(p) + kLookahead));
  };
  for (Index i = 0; i < rows.extent; ++i, x += rows.x_stride, y += rows.y_stride) {
    fetch(x);
    fetch(y);
    using Piece = std::array<Byte, kHalf>;
    const Piece first = read<Piece>(x), last = read<Piece>(x + bytes - kHalf);
    std::memcpy(y, &first, kHalf);
    std::memcpy(y + bytes - kHalf, &last, kHalf);
  }
}

// Says whether `kernel` did the copy. It can if x is dense along `across`, and y along `down`.
bool transposes(TransposeKernel kernel, const Byte* x, Byte* y, StridedLoop down,
                StridedLoop across, Index size, StridedLoop batches = kOnce) {
  if (across.extent == 1) across.x_stride = size;
  const auto forwards = [&](StridedLoop& loop, Index stride) {
    if (stride > 0) return;
    x += (loop.extent - 1) * loop.x_stride;
    y += (loop.extent - 1) * loop.y_stride;
    loop = {loop.extent, -loop.x_stride, -loop.y_stride};
  };
  if (std::abs(across.x_stride) != size || std::abs(down.y_stride) != size) return false;
  forwards(across, across.x_stride);
  forwards(down, down.y_stride);
  // The rows of a reversal follow one another forwards, unless they are long.
  const Index ahead =
      down.x_stride < 0 && down.extent * size > kLookahead ? -kLookahead : kLookahead;
  return kernel({x, down.x_stride, y, across.y_stride, down.extent, across.extent, ahead, batches});
}

template <class T>
void copy_plane(const Byte* x, Byte* y, StridedLoop rows, StridedLoop columns, Movers movers) {
  const auto [copy, transpose] = movers;
  if (transpose && (transposes(transpose, x, y, columns, rows, kSize<T>) ||
                    transposes(transpose, x, y, rows, columns, kSize<T>)))
    return;
  if (columns.extent < kShortLoop && rows.extent > columns.extent) std::swap(rows, columns);
  const auto for_each_row = [&](auto copy_row) {
    for (Index i = 0; i < rows.extent; ++i) copy_row(x + i * rows.x_stride, y + i * rows.y_stride);
  };
  const bool dense = columns.y_stride == kSize<T> && columns.x_stride == kSize<T>;
  if (dense && copy) {
    copy_rows(copy, x, y, rows, columns.extent);
  } else if (dense && columns.extent > 0 && columns.extent * kSize<T> <= kCacheLine) {
    copy_short_rows<kCacheLine / 2>(x, y, rows, columns.extent * kSize<T>);
  } else if (dense) {
    // Not memcpy: copying an array onto itself is allowed.
    for_each_row(
        [&](const Byte* from, Byte* to) { std::memmove(to, from, columns.extent * kSize<T>); });
  } else if (columns.y_stride == kSize<T> && columns.x_stride == 0) {
    for_each_row([n = columns.extent](const Byte* from, Byte* to) {
      const T value = read<T>(from);
      for (Index i = 0; i < n; ++i) std::memcpy(to + i * kSize<T>, &value, sizeof value);
    });
  } else {
    // Each row may be a column to transpose: a reversal, or one channel of some pixels.
    if (transpose && transposes(transpose, x, y, columns, kOnce, kSize<T>, rows)) return;
    for_each_row([columns](const Byte* from, Byte* to) { copy_run<T>(from, to, columns); });
  }
}

void copy_planes(const Byte* x, Byte* y, StridedLoop planes, StridedLoop rows, StridedLoop columns,
                 Index size, Movers movers) {
  if (planes.extent > 1 && movers.transpose &&
      (transposes(movers.transpose, x, y, columns, rows, size, planes) ||
       transposes(movers.transpose, x, y, columns, planes, size, rows)))
    return;
  if (planes.extent > 1 && std::abs(planes.y_stride) < std::abs(rows.y_stride))
    std::swap(planes, rows);
  // Many tiny planes would spend their time in starting loops, so the longer loop goes inside.
  if (planes.extent > rows.extent && rows.extent * columns.extent <= kTinyPlane)
    std::swap(planes, rows);
  with_unsigned(size, [&]<class T>(T) {
    for (Index i = 0; i < planes.extent; ++i)
      copy_plane<T>(x + i * planes.x_stride, y + i * planes.y_stride, rows, columns, movers);
  });
}

}  // namespace

std::span<StridedLoop> collapse(std::span<StridedLoop> loops) {
  auto first = loops.end();
  for (auto it = loops.rbegin(); it != loops.rend(); ++it) {
    const StridedLoop loop = *it;
    if (loop.extent == 1) continue;
    if (first != loops.end() && loop.x_stride == first->extent * first->x_stride &&
        loop.y_stride == first->extent * first->y_stride) {
      first->extent *= loop.extent;
    } else {
      *--first = loop;
    }
  }
  std::fill(loops.begin(), first, StridedLoop{1, 0, 0});
  return {first, loops.end()};
}

void copy_box(const Byte* x, Byte* y, std::span<const StridedLoop> loops, Index element_size,
              Movers movers) {
  std::array<StridedLoop, kMaxLoops + 2> storage;
  storage[0] = storage[1] = {1, 0, 0};  // So that there is always a plane.
  const std::span all(storage.begin(), std::copy(loops.begin(), loops.end(), storage.begin() + 2));
  const auto box = all.last(std::max<std::size_t>(collapse(all).size(), 2));
  if (box.size() == 2) return copy_planes(x, y, kOnce, box[0], box[1], element_size, movers);
  for_each_offset(box.first(box.size() - 3), x, y, [&](const Byte* from, Byte* to) {
    copy_planes(from, to, box.end()[-3], box.end()[-2], box.back(), element_size, movers);
  });
}

void repeat(Byte* bytes, Index period, Index count) {
  for (Index done = period; done < count; done *= 2) {
    std::copy_n(bytes, std::min(done, count - done), bytes + done);
  }
}

TransposeKernel transposer_for(const Target& target, Index element_size) {
  using enum DType;
  const DType type = element_size == 1   ? kUInt8
                     : element_size == 2 ? kUInt16
                     : element_size == 4 ? kInt32
                                         : kInt64;
  for (const DType lane : {type, kInt32}) {
    const Kernels* kernels = target.kernels(lane);
    if (const TransposeKernel kernel = kernels ? kernels->transpose(type) : nullptr) return kernel;
  }
  return nullptr;
}

Index Destination::count() const {
  Index count = 1;
  for (const Axis& axis : axes) count *= axis.extent;
  return count;
}

bool Destination::dense() const {
  Index stride = size_of(type);
  for (auto axis = axes.rbegin(); axis != axes.rend(); stride *= axis++->extent) {
    if (axis->extent > 1 && axis->stride != stride) return false;
  }
  return true;
}

void write_tile(const void* tile, const Destination& to) {
  std::array<StridedLoop, std::tuple_size_v<decltype(to.axes)>> loops;
  Index stride = size_of(to.type);
  for (Index i = std::ssize(loops) - 1; i >= 0; stride *= loops[i--].extent) {
    loops[i] = {to.axes[i].extent, stride, to.axes[i].stride};
  }
  copy_box(static_cast<const Byte*>(tile), to.data, loops, size_of(to.type));
}

}  // namespace lanewise
