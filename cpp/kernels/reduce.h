// Folds a tile along its dense run or across it. The order of the arithmetic depends on the length
// and stride alone, never on an address or on where in the tile an output stands.
#pragma once

#include "kernels/folds.h"
#include "simd/group.h"

namespace lanewise::LANEWISE_TARGET {

static __attribute__((noinline, unused)) void* pad_copy(void* to, Index room, const void* from,
                                                        Index bytes) {
  __builtin_memset(to, 0, room);
  return __builtin_memcpy(to, from, bytes);
}

template <class F, class T>
class FoldTiles {
 public:
  static void along(const FoldTile& tile) { for_each_batch(tile, along_batch); }
  static void across(const FoldTile& tile) { for_each_batch(tile, across_batch); }

 private:
  template <class, class>
  friend class FoldTiles;
  using State = typename F::State;
  // Integers lose nothing to a large mean, so theirs are zero.
  static constexpr bool kReadsPivots = kHasPivot<F> && kIsFloat;

  // The elements of a row in one load. Narrow integers to be summed fill the register.
  static constexpr bool kPacks = std::is_same_v<F, Sum> || (kAdds<F> && Packed<T>::kPerLane == 4);
  static constexpr Index kRun = kLanes * (kPacks ? Packed<T>::kPerLane : 1);
  // Rows shorter than this go kTogether at a time, sharing one loop. Longer ones go singly, which
  // reads memory in order.
  static constexpr Index kLongRow = 24 * kRun;
  // A search reads one stretch twice and must merge its lanes in between, which long rows repay.
  static constexpr Index kStretch = 8 * kLanes;
  static constexpr Index kSearchedRow = 5 * kStretch;
  static constexpr Index kWideBytes = kChains * kRun * kSize<T>;

  template <class Body>
  static LANEWISE_INLINE void for_each_batch(const FoldTile& tile, Body body) {
    FoldTile t = tile;  // A copy can stay in registers: the results cannot alias it.
    for (Index batch = 0; batch < t.batches; ++batch) {
      body(t);
      t.x += t.batch_stride;
      t.results += t.outputs * kSize<Lane>;
      if constexpr (kReadsPivots) t.pivots += t.outputs * kSize<Lane>;
    }
  }

  template <class Lanes>
  static LANEWISE_INLINE Vec pivots_at(const FoldTile& t, Index output, Lanes lanes) {
    return kReadsPivots ? load(as<Lane>(t.pivots) + output, lanes) : Vec{};
  }

  template <class Lanes>
  static LANEWISE_INLINE void save(const FoldTile& t, Index output, State s, Lanes lanes) {
    LANEWISE_UNROLL
    for (int part = 0; part < F::kParts; ++part) {
      store(as<Lane>(t.results) + part * t.part_spacing + output, s.at[part], lanes);
    }
  }

  template <class Lanes>
  static LANEWISE_INLINE State restore(const FoldTile& t, Index output, Lanes lanes) {
    State s;
    LANEWISE_UNROLL
    for (int part = 0; part < F::kParts; ++part) {
      s.at[part] = load(as<Lane>(t.results) + part * t.part_spacing + output, lanes);
    }
    return s;
  }

  // One row of a tile that is folded along.
  struct Row {
    const T* x;
    Vec pivot;

    LANEWISE_INLINE Element at(Index i, All) const { return at(i, load(x + i)); }
    LANEWISE_INLINE Element at(Index i, Vec loaded) const {
      return {loaded, pivot, lane_numbers() + splat_int(i)};
    }
    LANEWISE_INLINE Element at(Index i, First lanes) const {
      const Vec value = load(x + i, lanes);
      return at(i, kIsSum<F> ? value : select(in_use(lanes), value, F::neutral(pivot)));
    }

    template <class Lanes>
    LANEWISE_INLINE State first(Index i, Lanes lanes) const {
      if constexpr (kRun > kLanes) {
        return add({}, i, lanes);
      } else {
        return F::first(at(i, lanes));
      }
    }
    template <class Lanes>
    LANEWISE_INLINE State add(State s, Index i, Lanes lanes) const {
      if constexpr (kRun > kLanes) {
        return F::add_packed(s, Packed<T>(x + i, lanes));
      } else {
        return F::add(s, at(i, lanes));
      }
    }

    // Calls body(k, position, lanes) for kChains runs from `i`. Vectors may be loaded already, and
    // then stand in for `lanes`.
    template <class Body>
    LANEWISE_INLINE void for_each_chain(Index i, Body body) const {
      if constexpr (kHasGroupAccess && kRun == kLanes) {
        const Group<T> group(x + i);
        LANEWISE_UNROLL
        for (int k = 0; k < kChains; ++k) body(k, i + k * kRun, group[k]);
      } else {
        LANEWISE_UNROLL
        for (int k = 0; k < kChains; ++k) body(k, i + k * kRun, All{});
      }
    }
  };

  static LANEWISE_INLINE Row row_at(const FoldTile& t, Index row) {
    return {as<T>(t.x + row * t.stride), kReadsPivots ? splat(as<Lane>(t.pivots)[row]) : Vec{}};
  }

  // Each row's lanes are merged down to a quarter of a vector, or with only two lanes, to one lane.
  static constexpr int kTogether = kLanes < kChains ? kLanes : kChains;
  static LANEWISE_INLINE State merge_rows(const State (&s)[kTogether]) {
    const State two = merge_pairs<F>(s[0], s[1]);
    if constexpr (kTogether == 2) return two;
    return merge_level<F>(kLanes / kTogether, two,
                          merge_pairs<F>(s[kTogether - 2], s[kTogether - 1]));
  }

  static LANEWISE_INLINE State long_row(Row row, Index length, Index ahead) {
    State s[kChains];
    prefetch<kWideBytes>(row.x, ahead);
    row.for_each_chain(
        0, [&](int k, Index j, auto lanes) LANEWISE_INLINE_LAMBDA { s[k] = row.first(j, lanes); });
    constexpr Index kWide = kChains * kRun;
    const auto add_group = [&](Index first) LANEWISE_INLINE_LAMBDA {
      prefetch<kWideBytes>(row.x + first, ahead);
      row.for_each_chain(first, [&](int k, Index j, auto lanes)
                                    LANEWISE_INLINE_LAMBDA { s[k] = row.add(s[k], j, lanes); });
    };
    Index i = kWide;
    if constexpr (kGainsByPairs<F>) {
      for (; i + 2 * kWide <= length; i += 2 * kWide) {
        prefetch<2 * kWideBytes>(row.x + i, ahead);
        LANEWISE_UNROLL
        for (int k = 0; k < kChains; ++k) {
          const Index j = i + 2 * k * kLanes;
          s[k] = add_both<F>(s[k], row.at(j, All{}), row.at(j + kLanes, All{}));
        }
      }
    } else if (kSpecializes && F::kParts == 1 && length >= 3 * kWide) {
      // An in-order core then has one group to fold while the other arrives.
      i = for_each_group<2 * kWide>(row.x, i, length, [&](Index first) LANEWISE_INLINE_LAMBDA {
        add_group(first);
        add_group(first + kWide);
      });
    }
    for (; i + kWide <= length; i += kWide) add_group(i);
    State total = F::merge(F::merge(s[0], s[1]), F::merge(s[2], s[3]));
    for_each_vector<kRun>(length - i, [&](Index j, auto lanes) LANEWISE_INLINE_LAMBDA {
      prefetch<1>(row.x + i + j, ahead);
      total = row.add(total, i + j, lanes);
    });
    return total;
  }

  // Finds an extreme's position without tracking every element's: first the earliest stretch that
  // holds it, by the plain fold, and then the place within that stretch.
  static LANEWISE_INLINE State searched_row(Row row, Index length, Index ahead) {
    using Plain = FoldTiles<typename F::Plain, T>;
    const auto stretch = [&](Index start) LANEWISE_INLINE_LAMBDA {
      return Element{Plain::long_row({row.x + start, Vec{}}, kStretch, ahead).at[0], Vec{},
                     splat_int(start)};
    };
    State s = F::first({F::neutral(Vec{}), Vec{}, IVec{}});
    for (Index i = 0; i < length; i += kStretch)
      s = F::add(s, stretch(lesser(i, length - kStretch)));
    for (int left = kLanes / 2; left > 0; left /= 2) s = merge_level<F>(left, s, s);
    const Index start = to_bits(s.at[1])[0];
    s = long_row({row.x + start, Vec{}}, kStretch, 0);
    s.at[1] = from_bits(to_bits(s.at[1]) + splat_int(start));
    return s;
  }

  // Folds the rows that exist of kTogether, one after another.
  template <class FoldRow>
  static LANEWISE_INLINE State one_by_one(const FoldTile& t, Index first, FoldRow fold_row) {
    State s[kTogether];
#pragma GCC unroll 1
    for (int k = 0; k < kTogether; ++k) {
      s[k] = k == 0 || first + k < t.outputs ? fold_row(first + k) : s[0];
    }
    return merge_rows(s);
  }

  static LANEWISE_INLINE State long_rows(const FoldTile& t, Index first) {
    return one_by_one(t, first, [&](Index row) LANEWISE_INLINE_LAMBDA {
      if constexpr (requires { typename F::Plain; }) {
        if (t.length >= kSearchedRow) return searched_row(row_at(t, row), t.length, t.ahead);
      }
      return long_row(row_at(t, row), t.length, t.ahead);
    });
  }

  // Folds N short rows side by side, each in one chain.
  template <int N>
  static LANEWISE_INLINE void short_rows(const FoldTile& t, Index first, State (&s)[N]) {
    Row rows[N];
    LANEWISE_UNROLL
    for (int k = 0; k < N; ++k) rows[k] = row_at(t, first + k);
    // Memory is fetched in order, a share at each step, although the rows are read side by side.
    constexpr Index kShare = N * kRun * kSize<T>;
    Index ahead = t.ahead;
    prefetch<kShare>(rows[0].x, ahead);
    if (t.length < kRun) {
      LANEWISE_UNROLL
      for (int k = 0; k < N; ++k) s[k] = rows[k].first(0, First{t.length});
      return;
    }
    LANEWISE_UNROLL
    for (int k = 0; k < N; ++k) s[k] = rows[k].first(0, All{});
    const auto add = [&](Index i, auto lanes) LANEWISE_INLINE_LAMBDA {
      prefetch<kShare>(rows[0].x, ahead += kShare);
      LANEWISE_UNROLL
      for (int k = 0; k < N; ++k) s[k] = rows[k].add(s[k], kRun + i, lanes);
    };
    if constexpr (kIgnoresRepeats<F>) {
      for (Index i = 0; i < t.length - kLanes; i += kLanes)
        add(lesser(i, t.length - 2 * kLanes), All{});
    } else {
      for_each_vector<kRun>(t.length - kRun, add);
    }
  }

  static __attribute__((noinline)) State last_short_rows(const FoldTile t, Index first) {
    return one_by_one(t, first, [&](Index row) LANEWISE_INLINE_LAMBDA {
      State s[1];
      short_rows(t, row, s);
      return s[0];
    });
  }

  static LANEWISE_INLINE State some_short_rows(const FoldTile& t, Index first) {
    if (__builtin_expect(first + kTogether > t.outputs, 0)) return last_short_rows(t, first);
    State s[kTogether];
    short_rows(t, first, s);
    return merge_rows(s);
  }

  // The lanes of kLanes rows merge in one tree, which leaves each row's result in its own lane.
  template <auto some_rows>
  static LANEWISE_INLINE void rows_in_groups(const FoldTile& t) {
    constexpr int kGroups = kLanes / kTogether;
    for (Index row = 0; row < t.outputs; row += kLanes) {
      const Index count = lesser(kLanes, t.outputs - row);
      State s[kGroups];
#pragma GCC unroll 1
      for (int k = 0; k < kGroups; ++k) {
        s[k] = k == 0 || k * kTogether < count ? some_rows(t, row + k * kTogether) : s[0];
      }
      const State all = merge_levels<F>(s);
      count == kLanes ? save(t, row, all, All{}) : save(t, row, all, First{count});
    }
  }

  // Folds a vector's worth of dense rows of N.
  template <int N>
  static LANEWISE_INLINE State interleaved(const T* rows, Vec pivot) {
    if constexpr (std::is_same_v<F, Sum> && kRun == N * kLanes) {
      return Row{rows, pivot}.first(0, All{});  // Each row lies in a lane.
    }
    const Vecs<N> x = load_interleaved<N>(rows, All{});
    Element row[N];
    LANEWISE_UNROLL
    for (int i = 0; i < N; ++i) row[i] = {x.at[i], pivot, splat_int(i)};
    return fold_all<F>(row);
  }

  template <int N>
  static LANEWISE_INLINE void interleaved_rows(const FoldTile& t) {
    T last[N * kLanes];  // Copying the last rows is far less code than loading them in part.
    for (Index row = 0; row < t.outputs; row += kLanes) {
      const T* from = as<T>(t.x) + row * N;
      const Index count = t.outputs - row;
      prefetch<sizeof last>(from, t.ahead);
      if (__builtin_expect(count < kLanes, 0))
        from = static_cast<T*>(pad_copy(last, sizeof last, from, count * N * kSize<T>));
      const Vec pivot = count < kLanes ? pivots_at(t, row, First{count}) : pivots_at(t, row, All{});
      const State s = interleaved<N>(from, pivot);
      count < kLanes ? save(t, row, s, First{count}) : save(t, row, s, All{});
    }
  }

  static LANEWISE_INLINE void along_batch(const FoldTile& t) {
    const auto fold_rows = [&](auto width)
                               LANEWISE_INLINE_LAMBDA { interleaved_rows<width.value>(t); };
    if constexpr (kIsRare<F>) return rows_in_groups<last_short_rows>(t);
    if constexpr (kCanWiden<T>) {
      if (t.stride == t.length * kSize<T> && with_interleaved_width(t.length, fold_rows)) return;
    }
    t.length < kLongRow ? rows_in_groups<some_short_rows>(t) : rows_in_groups<long_rows>(t);
  }

  // Folds rows [begin, end) into the results of N vectors of adjacent outputs.
  template <int N, class Lanes>
  static LANEWISE_INLINE void columns(const FoldTile& t, Index output, Index begin, Index end,
                                      Index ahead, Lanes lanes) {
    const Byte* row = t.x + begin * t.stride + output * kSize<T>;
    State s[N];
    Vec pivots[N];
    prefetch<N * kLanes * kSize<T>>(row, ahead);
    LANEWISE_UNROLL
    for (int k = 0; k < N; ++k) {
      pivots[k] = pivots_at(t, output + k * kLanes, lanes);
      const Element x{load(as<T>(row) + k * kLanes, lanes), pivots[k], splat_int(begin)};
      const bool fresh = begin == 0 || kAdds<F>;
      s[k] = fresh ? F::first(x) : F::add(restore(t, output + k * kLanes, lanes), x);
    }
    const auto next_row = [&]() LANEWISE_INLINE_LAMBDA {
      prefetch<N * kLanes * kSize<T>>(row += t.stride, ahead);
      return as<T>(row);
    };
    const auto element = [&](const T* x, int k, Index i) LANEWISE_INLINE_LAMBDA {
      return Element{load(x + k * kLanes, lanes), pivots[k], splat_int(i)};
    };
    Index i = begin + 1;
    for (; kGainsByPairs<F> && N > 1 && i + 1 < end; i += 2) {
      const T *a = next_row(), *b = next_row();
      LANEWISE_UNROLL
      for (int k = 0; k < N; ++k) s[k] = add_both<F>(s[k], element(a, k, i), element(b, k, i + 1));
    }
    for (; i < end; ++i) {
      const T* x = next_row();
      LANEWISE_UNROLL
      for (int k = 0; k < N; ++k) s[k] = F::add(s[k], element(x, k, i));
    }
    // Sums join the total a group at a time, which keeps every chain of additions short.
    if (kAdds<F> && begin > 0) {
      LANEWISE_UNROLL
      for (int k = 0; k < N; ++k) s[k] = F::merge(s[k], restore(t, output + k * kLanes, lanes));
    }
    LANEWISE_UNROLL
    for (int k = 0; k < N; ++k) save(t, output + k * kLanes, s[k], lanes);
  }

  static LANEWISE_INLINE void across_batch(const FoldTile& t) {
    constexpr Index kWide = kChains * kLanes;
    // The rows of a narrow tile lie close together, so more of them can go at once.
    constexpr Index kNarrow = kWide * (sizeof(T) == 1 ? 4 : 1);
    const Index group = t.outputs <= kNarrow ? 4 * kStreams : kStreams;
    for (Index begin = 0; begin < t.length; begin += group) {
      const Index end = lesser(begin + group, t.length);
      // Long runs are fetched along their length. Short ones fetch the next group of rows, or after
      // the last, the start of the tile to the right.
      const Index run = t.outputs * kSize<T>;
      Index ahead = group * t.stride;
      if (t.stride != run && end == t.length) ahead = run - begin * t.stride;
      if (t.stride != run && run >= t.ahead) ahead = t.ahead / kStreams;
      if (t.reread) ahead = t.ahead;
      Index output = 0;
      for (; output + kWide <= t.outputs; output += kWide) {
        columns<kChains>(t, output, begin, end, ahead, All{});
      }
      for_each_vector(t.outputs - output, [&](Index i, auto lanes) LANEWISE_INLINE_LAMBDA {
        columns<1>(t, output + i, begin, end, ahead, lanes);
      });
    }
  }
};

}  // namespace lanewise::LANEWISE_TARGET
