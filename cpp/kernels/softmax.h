// The softmax of dense rows, or its logarithm. Each pass goes over a vector's worth of rows, whose
// lanes then merge in one tree that leaves each row's result in its own lane.
#pragma once

#include "kernels/folds.h"
#include "kernels/formulas.h"
#include "kernels/map.h"

namespace lanewise::LANEWISE_TARGET {

template <bool kTakesLog>
class SoftmaxRows {
 public:
  static void run(const SoftmaxTile& tile) {
    const SoftmaxTile t = tile;
    for (Index first = 0; first < t.rows; first += kLanes) {
      const Index count = lesser(kLanes, t.rows - first);
      Lane tops[kLanes], totals[kLanes];
      store(tops, each_row<Top>(count, [&](Index k) LANEWISE_INLINE_LAMBDA {
              return row_top(t, first + k);
            }));
      const Vec sums = each_row<Sum>(count, [&](Index k) LANEWISE_INLINE_LAMBDA {
        return row_sum(t, first + k, splat(tops[k]));
      });
      store(totals, kTakesLog ? log(sums) : 1 / sums);
      for (Index k = 0; k < count; ++k) finish(t, first + k, splat(tops[k]), splat(totals[k]));
    }
  }

 private:
  static constexpr Index kWide = kChains * kLanes;

  // A maximum that may lose a NaN, which reaches the sum anyway.
  struct Top : PlainFold<Top> {
    static LANEWISE_INLINE Vec combine(Vec a, Vec b) { return at_least(a, b); }
  };

  template <class F, class OfRow>
  static LANEWISE_INLINE Vec each_row(Index count, OfRow of_row) {
    typename F::State s[kLanes];
#pragma GCC unroll 1
    for (Index k = 0; k < kLanes; ++k) s[k] = {k < count ? of_row(k) : splat(1)};
    return merge_levels<F>(s).at[0];
  }

  static LANEWISE_INLINE Vec row_top(const SoftmaxTile& t, Index row) {
    const Lane* x = as<Lane>(t.x + row * t.x_stride);
    if (t.columns < kLanes)
      return select(first_lanes(t.columns), load(x, First{t.columns}), splat(kLowest));
    Vec top = load(x + t.columns - kLanes);
    Index i = 0;
    for (; i + kWide <= t.columns; i += kWide) {
      const Group<Lane> v(x + i);
      top = at_least(top, at_least(at_least(v[0], v[1]), at_least(v[2], v[3])));
    }
    for (; i + kLanes < t.columns; i += kLanes) top = at_least(top, load(x + i));
    return top;
  }

  // Memory would be idle during this pass, so it fetches for the other two.
  static LANEWISE_INLINE Vec row_sum(const SoftmaxTile& t, Index row, Vec top) {
    const Lane *x = as<Lane>(t.x + row * t.x_stride), *y = as<Lane>(t.y + row * t.y_stride);
    Lane* powers = as<Lane>(t.powers + row * t.powers_stride);
    const auto fetch = [&](Index i, auto count) LANEWISE_INLINE_LAMBDA {
      prefetch<count.value * kSize<Lane>>(x + i, t.x_ahead);
      prefetch<count.value * kSize<Lane>>(y + i, t.y_ahead);
    };
    // A last vector that overlaps goes first, since `powers` may be `x`.
    const Index last = t.columns - kLanes, rest = t.columns % kLanes;
    const bool overlaps = !kHasCheapParts && last > 0 && rest > 0;
    Vec total{}, last_powers{};
    if (overlaps) {
      last_powers = formulas::ExpBelow::of(load(x + last), top);
      total = select(first_lanes(kLanes - rest), Vec{}, last_powers);
    }
    Index i = 0;
    while (i + kWide <= t.columns) {
      Vec block{};
      for (const Index end = lesser(t.columns, i + kMaxChain * kWide); i + kWide <= end;
           i += kWide) {
        fetch(i, Count<kWide>{});
        Vec e[kChains];
        LANEWISE_UNROLL
        for (int k = 0; k < kChains; ++k)
          e[k] = formulas::ExpBelow::of(load(x + i + k * kLanes), top);
        if constexpr (!kTakesLog) store_four(powers + i, e);
        block += (e[0] + e[1]) + (e[2] + e[3]);
      }
      total += block;
    }
    for_each_vector(
        t.columns - overlaps * rest - i, [&](Index j, auto lanes) LANEWISE_INLINE_LAMBDA {
          fetch(i + j, Count<kLanes>{});
          const Vec e = formulas::ExpBelow::of(load(x + i + j, lanes), top);
          if constexpr (!kTakesLog) store(powers + i + j, e, lanes);
          total += std::is_same_v<decltype(lanes), All> ? e : select(in_use(lanes), e, Vec{});
        });
    if (overlaps && !kTakesLog) store(powers + last, last_powers);
    return total;
  }

  // A logarithm is subtracted after the maximum, since their sum would round it away.
  static LANEWISE_INLINE void finish(const SoftmaxTile& t, Index row, Vec top, Vec total) {
    const Lane* from =
        as<Lane>(kTakesLog ? t.x + row * t.x_stride : t.powers + row * t.powers_stride);
    const auto compute = [&](Index i, auto lanes) LANEWISE_INLINE_LAMBDA {
      return kTakesLog ? load(from + i, lanes) - top - total : load(from + i, lanes) * total;
    };
    write_run(as<Lane>(t.y + row * t.y_stride), t.columns, false, 0, compute, [](Index, auto) {});
  }
};

}  // namespace lanewise::LANEWISE_TARGET
