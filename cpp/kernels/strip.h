// Pools planes with a small square window in one pass, in registers. A strip is one vector of
// outputs wide. Going down it, each input row is folded along its width once, and joins every
// window that it belongs to.
#pragma once

#include "kernels/finish.h"
#include "simd/edge.h"

namespace lanewise::LANEWISE_TARGET {

template <class F, class T, int kTaps, int kStep>
class StripTiles {
 public:
  static void run(const StripTile& t) {
    for (Index column = t.columns.begin; column < t.columns.end; column += kLanes) {
      const Index first = column * kStep - t.columns.before;
      const Index count = t.columns.end - column;
      if (count >= kLanes && first >= 0 && first + kReach <= t.columns.extent) {
        strip(t, column, Inside{first}, All{});
      } else {
        strip(t, column, Edges(first, t.columns.extent, padding_of(t)),
              First{lesser(count, kLanes)});
      }
    }
  }

 private:
  using State = typename F::State;
  static constexpr bool kIndexed = F::kParts == 2;
  // The windows that one input row can belong to, and the loads of kStep taps that cover a window.
  static constexpr int kGroups = (kTaps + kStep - 1) / kStep;
  static constexpr Index kReach = kTaps + (kLanes - 1) * kStep;

  // The last group reaches back, so that it stays inside the window.
  static constexpr int first_tap(int group) {
    return group + 1 < kGroups ? group * kStep : kTaps - kStep;
  }

  // An average of integers pads with the zero point.
  static LANEWISE_INLINE Vec padding_of(const StripTile& t) {
    return kIsSum<F> && !kIsFloat ? splat(static_cast<Lane>(t.zero_point)) : F::neutral(Vec{});
  }

  struct Inside {
    Index first;

    LANEWISE_INLINE Vecs<kStep> taps(const T* row, int group) const {
      return load_interleaved<kStep>(row + first + first_tap(group), All{});
    }
  };

  struct Edges {
    Edge at[kGroups][kStep];
    Vec padding;

    LANEWISE_INLINE Edges(Index first, Index width, Vec padding) : padding(padding) {
      LANEWISE_UNROLL
      for (int i = 0; i < kGroups * kStep; ++i) {
        at[i / kStep][i % kStep] = Edge(first + first_tap(i / kStep) + i % kStep * kLanes, width);
      }
    }

    LANEWISE_INLINE Vecs<kStep> taps(const T* row, int group) const {
      Vecs<kStep> v;
      LANEWISE_UNROLL
      for (int i = 0; i < kStep; ++i) v.at[i] = at[group][i].load_from(row, padding);
      if constexpr (kStep > 1) v = unzip(v);
      return v;
    }
  };

  // Padding takes the index of the nearest real element. If all that a window holds is -inf, its
  // first tap wins the tie, and that is then the right one.
  static LANEWISE_INLINE IVec nearest_real(IVec position, Index extent) {
    return min_int(max_int(position, IVec{}), splat_int(extent - 1));
  }

  template <class Source>
  static LANEWISE_INLINE State fold_row(const Source& source, const T* row,
                                        const IVec (&columns)[kTaps]) {
    State s;
    LANEWISE_UNROLL
    for (int group = 0; group < kGroups; ++group) {
      const Vecs<kStep> taps = source.taps(row, group);
      LANEWISE_UNROLL
      for (int i = 0; i < kStep; ++i) {
        const int tap = first_tap(group) + i;
        const Element x{taps.at[i], Vec{}, columns[tap]};
        if (tap >= group * kStep) s = tap == 0 ? F::first(x) : F::add(s, x);
      }
    }
    return s;
  }

  static LANEWISE_INLINE State join(State window, State row) {
    if constexpr (kIndexed) {
      return F::add(window, {row.at[0], Vec{}, to_bits(row.at[1])});
    } else {
      return F::merge(row, window);
    }
  }

  // How many taps count towards an average, of the windows at these offsets from `start`.
  static LANEWISE_INLINE Vec counted(const StripAxis& axis, Index start, IVec offsets) {
    const IVec low = splat_int(greater(axis.counted_begin - start, 0));
    const IVec high = splat_int(lesser(axis.counted_end - start, kReach));
    // Lanes past the row count one, so that they can be divided by.
    return __builtin_convertvector(
        max_int(min_int(offsets + splat_int(kTaps), high) - max_int(offsets, low), splat_int(1)),
        Vec);
  }

  template <class Source, class Lanes>
  static __attribute__((noinline)) void strip(const StripTile& tile, Index column,
                                              const Source& given, Lanes lanes) {
    const StripTile t = tile;  // Copies can stay in registers: `y` cannot alias them.
    const Source source = given;
    const Index left = column * kStep - t.columns.before;
    const IVec offsets = lane_numbers() * splat_int(kStep), starts = offsets + splat_int(left);
    IVec columns[kTaps];
    LANEWISE_UNROLL
    for (int tap = 0; tap < kTaps; ++tap)
      columns[tap] = nearest_real(starts + splat_int(tap), t.columns.extent);
    const Vec column_divisors = counted(t.columns, left, offsets);
    const bool are_whole =
        !any(less_equal(select(in_use(lanes), column_divisors, splat(kTaps)), splat(kTaps - 1)));
    const Finish<F> whole(Lane{kTaps * kTaps}, kTaps * kTaps * t.zero_point, t.zero_point,
                          std::is_same_v<F, SumSquares>);
    Finish<F> cut = whole;
    if constexpr (kIsSum<F>) cut = whole.by(column_divisors * splat(kTaps));
    const Vec padding_row = kIsSum<F> ? padding_of(t) * splat(kTaps) : padding_of(t);
    const Index height = t.rows.extent;

    for (Index plane = 0; plane < t.planes; ++plane) {
      Index row = t.rows.begin * kStep - t.rows.before;
      const Byte* x = t.x + plane * t.x_plane + row * t.x_row;
      Byte* y = t.y + plane * t.y_plane + t.rows.begin * t.y_row + column * kSize<T>;
      Byte* indices = nullptr;
      if constexpr (kIndexed) {
        indices =
            t.indices + plane * t.index_plane + t.rows.begin * t.index_row + column * t.index_size;
      }
      State windows[kGroups]{};

      // Takes in the next row, which is tap `tap` of windows[0].
      const auto take_row = [&](int tap) LANEWISE_INLINE_LAMBDA {
        State s = F::first({padding_row, Vec{}, columns[0]});
        if (__builtin_expect(static_cast<std::size_t>(row) < static_cast<std::size_t>(height), 1)) {
          prefetch<kStep * kLanes * kSize<T>>(x + column * kStep * kSize<T>, t.x_ahead);
          s = fold_row(source, as<T>(x), columns);
        }
        if constexpr (kIndexed) {
          const Index nearest = greater(0, lesser(row, height - 1));
          s.at[1] = from_bits(to_bits(s.at[1]) + splat_int(nearest * t.columns.extent));
        }
        LANEWISE_UNROLL
        for (int k = 0; k < kGroups; ++k) {
          if (tap >= k * kStep) windows[k] = tap == k * kStep ? s : join(windows[k], s);
        }
        ++row;
        x += t.x_row;
      };

      LANEWISE_UNROLL
      for (int tap = 0; tap < kTaps - kStep; ++tap) take_row(tap);
      for (Index to_go = t.rows.end - t.rows.begin; to_go > 0; --to_go, y += t.y_row) {
        LANEWISE_UNROLL
        for (int tap = kTaps - kStep; tap < kTaps; ++tap) take_row(tap);
        State result = windows[0];
        if constexpr (kIsSum<F>) {
          const bool full = row - kTaps >= t.rows.counted_begin && row <= t.rows.counted_end;
          if (__builtin_expect(!full, 0)) {
            result = whole.by(column_divisors * counted(t.rows, row - kTaps, IVec{}))(result);
          } else {
            result = are_whole ? whole(result) : cut(result);
          }
        }
        prefetch<kLanes * kSize<T>>(y, t.y_ahead);
        store(as<T>(y), result.at[0], lanes);
        if constexpr (kIndexed) {
          static_assert(sizeof(State) == 2 * kLanes * sizeof(std::int32_t));
          // Beside a zero, a 32-bit index is a 64-bit one.
          const Vecs<2> wide{windows[0].at[1], Vec{}};
          prefetch<2 * kLanes * kSize<Lane>>(indices, t.index_ahead);
          t.index_size == 4 ? store(as<Lane>(indices), wide.at[0], lanes)
                            : store_interleaved<2>(as<Lane>(indices), wide, lanes);
          indices += t.index_row;
        }
        LANEWISE_UNROLL
        for (int k = 1; k < kGroups; ++k) windows[k - 1] = windows[k];
      }
    }
  }
};

}  // namespace lanewise::LANEWISE_TARGET
