// Transposes a tile in registers, bit for bit.
#pragma once

#include "kernels/table.h"
#include "simd/group.h"
#include "simd/interleave.h"

namespace lanewise::LANEWISE_TARGET {

template <class T>
class TransposeTiles {
 public:
  static bool run(const TransposeTile& tile) {
    TransposeTile t = tile;
    for (Index batch = 0; batch < t.batches.extent; ++batch) {
      if (!run_batch(t)) return false;
      t.x += t.batches.x_stride;
      t.y += t.batches.y_stride;
    }
    return true;
  }

 private:
  static LANEWISE_INLINE bool run_batch(const TransposeTile& t) {
    if (t.x_stride == -kSize<T> && t.columns == 1 && t.rows >= kLanes) return reverse(t), true;
    const auto unzip = [&](auto width) LANEWISE_INLINE_LAMBDA { to_planes<width.value>(t); };
    const auto zip = [&](auto width) LANEWISE_INLINE_LAMBDA { to_pixels<width.value>(t); };
    if (t.x_stride % kSize<T> == 0 && t.columns <= t.x_stride / kSize<T> && t.rows > kLanes &&
        with_interleaved_width(t.x_stride / kSize<T>, unzip))
      return true;
    if (t.y_stride == t.rows * kSize<T> && t.columns >= kLanes &&
        with_interleaved_width(t.rows, zip))
      return true;
    // Emptier squares are slower than moving elements one by one.
    const Index filled = lesser(t.rows, kLanes) * lesser(t.columns, kLanes);
    if (filled <= kLanes || filled * 4 < kLanes * kLanes) return false;
    for (Index column = 0; column < t.columns; column += kLanes) {
      for (Index row = 0; row < t.rows; row += kLanes) {
        if (t.rows >= kLanes && t.columns >= kLanes) {
          whole_square(t, lesser(row, t.rows - kLanes), lesser(column, t.columns - kLanes));
        } else if (may_overrun(t, row, column)) {
          overrunning_square(t, row, column);
        } else {
          part_square(t, row, column);
        }
      }
    }
    return true;
  }

  static LANEWISE_INLINE const T* source(const TransposeTile& t, Index row, Index column) {
    return as<T>(t.x + row * t.x_stride) + column;
  }
  static LANEWISE_INLINE T* target(const TransposeTile& t, Index row, Index column) {
    return as<T>(t.y + column * t.y_stride) + row;
  }

  static constexpr int opposite(int lane) { return kLanes - 1 - lane; }

  static LANEWISE_INLINE void reverse(const TransposeTile& t) {
    for (Index next = 0; next < t.rows; next += kLanes) {
      const Index row = lesser(next, t.rows - kLanes);
      prefetch<1>(source(t, row, 0), t.x_ahead);
      prefetch<1>(target(t, row, 0), greater(t.x_ahead, -t.x_ahead));
      const Vec v = load(source(t, row + kLanes - 1, 0));
      store(target(t, row, 0), shuffle<opposite>(v, v));
    }
  }

  // Of pixels N elements apart, which may have fewer than that. So the last goes by itself.
  template <int N>
  static LANEWISE_INLINE void to_planes(const TransposeTile& t) {
    const Index last = t.rows - 1;
    for (Index next = 0; next < last; next += kLanes) {
      const Index row = lesser(next, last - kLanes);
      prefetch<N * kLanes * kSize<T>>(source(t, row, 0), t.x_ahead);
      const Vecs<N> v = load_interleaved<N>(source(t, row, 0), All{});
      LANEWISE_UNROLL
      for (int i = 0; i < N; ++i) {
        if (i < t.columns) store(target(t, row, i), v.at[i]);
      }
    }
    for (Index i = 0; i < t.columns; ++i) {
      __builtin_memcpy(target(t, last, i), source(t, last, i), sizeof(T));
    }
  }

  template <int N>
  static LANEWISE_INLINE void to_pixels(const TransposeTile& t) {
    for (Index next = 0; next < t.columns; next += kLanes) {
      const Index column = lesser(next, t.columns - kLanes);
      Vecs<N> v;
      LANEWISE_UNROLL
      for (int i = 0; i < N; ++i) v.at[i] = load(source(t, i, column));
      store_interleaved<N>(target(t, 0, column), v, All{});
    }
  }

  // Each perfect shuffle moves one bit of a vector's number into the numbers of its lanes.
  static LANEWISE_INLINE Vecs<kLanes> transposed(Vecs<kLanes> v) {
    LANEWISE_UNROLL
    for (int done = 1; done < kBlock; done *= 2) {
      const Vecs<kLanes> old = v;
      LANEWISE_UNROLL
      for (int i = 0; i < kLanes; i += 2) {
        const int from = i / kBlock * kBlock + i % kBlock / 2;
        const Vecs<2> pair = in_blocks::zip(Vecs<2>{old.at[from], old.at[from + kBlock / 2]});
        v.at[i] = pair.at[0];
        v.at[i + 1] = pair.at[1];
      }
    }
    LANEWISE_UNROLL
    for (int i = 0; i + kBlock < kLanes; ++i) {
      const Vecs<2> pair = collect_blocks(Vecs<2>{v.at[i], v.at[i + kBlock]});
      v.at[i] = pair.at[0];
      v.at[i + kBlock] = pair.at[1];
    }
    return v;
  }

  static LANEWISE_INLINE void whole_square(const TransposeTile& t, Index row, Index column) {
    Vecs<kLanes> v;
    LANEWISE_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      prefetch<1>(source(t, row + i, column), 2 * kCacheLine);
      v.at[i] = load(source(t, row + i, column));
    }
    v = transposed(v);
    LANEWISE_UNROLL
    for (int i = 0; i < kLanes; ++i) store(target(t, row, column + i), v.at[i]);
  }

  // Whether the short rows of a square, in x or in y, are dense and have more after them. Whole
  // vectors then reach only into those.
  static LANEWISE_INLINE bool may_overrun(const TransposeTile& t, Index row, Index column) {
    if (kHasCheapParts) return false;
    if (t.columns < kLanes) return t.x_stride == t.columns * kSize<T> && row + 2 * kLanes <= t.rows;
    return t.y_stride == t.rows * kSize<T> && column + 2 * kLanes <= t.columns;
  }

  static LANEWISE_INLINE void overrunning_square(const TransposeTile& t, Index row, Index column) {
    Vecs<kLanes> v;
    LANEWISE_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      const T* from = source(t, lesser(row + i, t.rows - 1), column);
      prefetch<1>(from, t.x_ahead);
      v.at[i] = load(from);
    }
    v = transposed(v);
    LANEWISE_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      if (i < t.columns) store(target(t, row, column + i), v.at[i]);
    }
  }

  static LANEWISE_INLINE void part_square(const TransposeTile& t, Index row, Index column) {
    const First rows{lesser(t.rows - row, kLanes)}, columns{lesser(t.columns - column, kLanes)};
    Vecs<kLanes> v;
#pragma GCC unroll 1
    for (Index i = 0; i < kLanes; ++i) {
      v.at[i] = load(source(t, row + lesser(i, rows.count - 1), column), columns);
    }
    v = transposed(v);
#pragma GCC unroll 1
    for (Index i = 0; i < columns.count; ++i) store(target(t, row, column + i), v.at[i], rows);
  }
};

}  // namespace lanewise::LANEWISE_TARGET
