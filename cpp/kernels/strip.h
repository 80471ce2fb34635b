// Pools planes with a small square window in one pass, in registers. A strip is one vector of
// outputs wide, or a few. Going down it, each input row is folded along its width once, and joins
// every window that it belongs to.
#pragma once

#include "kernels/finish.h"
#include "simd/edge.h"
#include "simd/group.h"

namespace lanewise::LANEWISE_TARGET {

template <class F, class T, int kTaps, int kStep>
class StripTiles {
 public:
  static void run(const StripTile& t) {
    for (Index column = t.columns.begin; column < t.columns.end; column += kLanes) {
      // A last strip that would overrun moves back instead, and writes some outputs twice.
      column = greater(t.columns.begin, lesser(column, t.columns.end - kLanes));
      const Index first = column * kStep - t.columns.before;
      const Index count = t.columns.end - column;
      if (count >= kLanes && first >= 0 && first + kReach <= t.columns.extent) {
        column += (widest_strip<kAbreast>(t, column, first) - 1) * kLanes;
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
  // The vectors of a wide strip share its tests and prefetches, and hide one another's latency.
  // There are fewer if their open windows would crowd the registers. On x86 they repay their code
  // only beside the long shuffle that sorts the lanes.
  static constexpr bool kSortsMaxima = kBlock < kLanes && kStep > 1 && std::is_same_v<F, Max>;
  static constexpr int kAbreast = kSpecializes ? (kGroups * F::kParts <= 3 ? 4 : 2)
                                               : (kSortsMaxima && std::is_same_v<T, Lane> ? 2 : 1);

  // The last group reaches back, so that it stays inside the window.
  static constexpr int first_tap(int group) {
    return group + 1 < kGroups ? group * kStep : kTaps - kStep;
  }

  // An average of integers pads with the zero point.
  static LANEWISE_INLINE Vec padding_of(const StripTile& t) {
    return kIsSum<F> && !kIsFloat ? splat(static_cast<Lane>(t.zero_point)) : F::neutral(Vec{});
  }

  // With a step, lanes are folded in the order that load_pairs gives, and sorted at the end.
  static LANEWISE_INLINE auto sorted(auto v) { return kStep > 1 ? in_order(v) : v; }

  template <int N>
  struct Inside {
    static constexpr int kVectors = N;
    Index first;

    LANEWISE_INLINE Vecs<kStep> taps(const T* row, int group) const {
      if constexpr (kStep == 1) {
        return {load(row + first + first_tap(group))};
      } else {
        return load_pairs(row + first + first_tap(group));
      }
    }
  };

  struct Edges {
    static constexpr int kVectors = 1;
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
      if constexpr (kStep > 1) v = in_blocks::unzip(v);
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
    Element x[kTaps];
    LANEWISE_UNROLL
    for (int group = 0; group < kGroups; ++group) {
      const Vecs<kStep> taps = source.taps(row, group);
      LANEWISE_UNROLL
      for (int i = 0; i < kStep; ++i) {
        const int tap = first_tap(group) + i;
        if (tap >= group * kStep) x[tap] = {taps.at[i], Vec{}, columns[tap]};
      }
    }
    return fold_all<F>(x);
  }

  static constexpr int next_lane(int i) { return i + 1; }
  static constexpr int last_lane(int) { return kLanes - 1; }

  // The same, with the same bits, for N vectors of windows that start at `x`.
  template <int N>
  static LANEWISE_INLINE void fold_wide_row(const T* x, const IVec (&columns)[kTaps],
                                            State (&s)[N]) {
    if constexpr (kBlock == kLanes && kStep == 2 &&
                  (std::is_same_v<F, Max> || std::is_same_v<F, Sum>)) {
      // The first two taps are neighbouring lanes, and a third is the next window's first.
      static_assert(kTaps <= 3);
      Vec firsts[N + 1];
      LANEWISE_UNROLL
      for (int v = 0; v < N; ++v) {
        const Vec low = load(x + 2 * v * kLanes), high = load(x + (2 * v + 1) * kLanes);
        s[v] = merge_pairs<F>({low}, {high});
        firsts[v] = unzip(Vecs<2>{low, high}).at[0];
      }
      if constexpr (kTaps == 3) {
        const Vec end = load(x + (2 * N - 1) * kLanes + 1);
        firsts[N] = shuffle<last_lane>(end, end);
        LANEWISE_UNROLL
        for (int v = 0; v < N; ++v) {
          s[v] = F::add(s[v], {shuffle<next_lane>(firsts[v], firsts[v + 1]), Vec{}, IVec{}});
        }
      }
    } else {
      LANEWISE_UNROLL
      for (int v = 0; v < N; ++v) s[v] = fold_row(Inside<1>{v * kStep * kLanes}, x, columns);
    }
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

  // How many of the last rows. Before them, a whole vector spills only on rows still to be written.
  static LANEWISE_INLINE Index rows_stored_in_part(const StripTile&, All) { return 0; }
  static LANEWISE_INLINE Index rows_stored_in_part(const StripTile& t, First lanes) {
    if (!kHasCheapParts && lanes.count == kLanes) return 0;
    if (!kHasCheapParts && t.y_row == lanes.count * kSize<T>) return (kLanes - 1) / lanes.count;
    return std::numeric_limits<Index>::max();
  }

  // Pools N vectors of windows that need no padding, or as many as fit. Gives how many.
  template <int N>
  static LANEWISE_INLINE int widest_strip(const StripTile& t, Index column, Index first) {
    if constexpr (N > 1) {
      const Index reach = kReach + (N - 1) * kLanes * kStep;
      if (column + N * kLanes > t.columns.end || first + reach > t.columns.extent) {
        return widest_strip<N / 2>(t, column, first);
      }
    }
    strip(t, column, Inside<N>{first}, All{});
    return N;
  }

  template <class Source, class Lanes>
  static __attribute__((noinline)) void strip(const StripTile& tile, Index column,
                                              const Source& given, Lanes lanes) {
    const StripTile t = tile;  // Copies can stay in registers: `y` cannot alias them.
    const Source source = given;
    constexpr int N = Source::kVectors;
    const Index left = column * kStep - t.columns.before;
    const IVec offsets = lane_numbers() * splat_int(kStep);
    const IVec starts = to_bits(sorted(from_bits(offsets))) + splat_int(left);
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
    const Index height = t.rows.extent, partial_rows = rows_stored_in_part(t, lanes);

    for (Index plane = 0; plane < t.planes; ++plane) {
      Index row = t.rows.begin * kStep - t.rows.before;
      const Byte* x = t.x + plane * t.x_plane + row * t.x_row;
      Byte* y = t.y + plane * t.y_plane + t.rows.begin * t.y_row + column * kSize<T>;
      Byte* indices = nullptr;
      if constexpr (kIndexed) {
        indices =
            t.indices + plane * t.index_plane + t.rows.begin * t.index_row + column * t.index_size;
      }
      State windows[kGroups][N]{};

      // Takes in the next row, which is tap `tap` of windows[0].
      const auto take_row = [&](int tap) LANEWISE_INLINE_LAMBDA {
        State s[N];
        LANEWISE_UNROLL
        for (int v = 0; v < N; ++v) s[v] = F::first({padding_row, Vec{}, columns[0]});
        if (__builtin_expect(static_cast<std::size_t>(row) < static_cast<std::size_t>(height), 1)) {
          prefetch<N * kStep * kLanes * kSize<T>>(x + column * kStep * kSize<T>, t.x_ahead);
          if constexpr (N > 1) {
            fold_wide_row(opaque(as<T>(x) + source.first), columns, s);
          } else {
            s[0] = fold_row(source, as<T>(x), columns);
          }
        }
        LANEWISE_UNROLL
        for (int v = 0; v < N; ++v) {
          if constexpr (kIndexed) {
            const Index nearest = greater(0, lesser(row, height - 1));
            const Index start = nearest * t.columns.extent + v * kStep * kLanes;
            s[v].at[1] = from_bits(to_bits(s[v].at[1]) + splat_int(start));
          }
          LANEWISE_UNROLL
          for (int k = 0; k < kGroups; ++k) {
            if (tap >= k * kStep)
              windows[k][v] = tap == k * kStep ? s[v] : join(windows[k][v], s[v]);
          }
        }
        ++row;
        x += t.x_row;
      };

      LANEWISE_UNROLL
      for (int tap = 0; tap < kTaps - kStep; ++tap) take_row(tap);
      for (Index to_go = t.rows.end - t.rows.begin; to_go > 0; --to_go, y += t.y_row) {
        LANEWISE_UNROLL
        for (int tap = kTaps - kStep; tap < kTaps; ++tap) take_row(tap);
        State results[N];
        LANEWISE_UNROLL
        for (int v = 0; v < N; ++v) results[v] = sorted(windows[0][v]);
        if constexpr (kIsSum<F>) {
          const bool full = row - kTaps >= t.rows.counted_begin && row <= t.rows.counted_end;
          if (__builtin_expect(!full, 0)) {
            whole.by(column_divisors * counted(t.rows, row - kTaps, IVec{}))(results);
          } else {
            N > 1 || are_whole ? whole(results) : cut(results);
          }
        }
        prefetch<N * kLanes * kSize<T>>(y, t.y_ahead);
        LANEWISE_UNROLL
        for (int v = 0; v < N; ++v) {
          to_go > partial_rows ? store(as<T>(y) + v * kLanes, results[v].at[0])
                               : store(as<T>(y) + v * kLanes, results[v].at[0], lanes);
        }
        if constexpr (kIndexed) {
          static_assert(sizeof(State) == 2 * kLanes * sizeof(std::int32_t));
          prefetch<2 * N * kLanes * kSize<Lane>>(indices, t.index_ahead);
          LANEWISE_UNROLL
          for (int v = 0; v < N; ++v) {
            // Beside a zero, a 32-bit index is a 64-bit one.
            const Vecs<2> wide{results[v].at[1], Vec{}};
            t.index_size == 4
                ? store(as<Lane>(indices) + v * kLanes, wide.at[0], lanes)
                : store_interleaved<2>(as<Lane>(indices) + 2 * v * kLanes, wide, lanes);
          }
          indices += t.index_row;
        }
        LANEWISE_UNROLL
        for (int i = N; i < kGroups * N; ++i) windows[i / N - 1][i % N] = windows[i / N][i % N];
      }
    }
  }
};

}  // namespace lanewise::LANEWISE_TARGET
