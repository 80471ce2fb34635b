// Passes over dense rows that each do the work of two maps, or of a map and a fold.
#pragma once

#include "kernels/folds.h"
#include "kernels/formulas.h"
#include "kernels/map.h"

namespace lanewise::LANEWISE_TARGET {

template <bool kStores>
class PowerRows {
 public:
  static void run(const PowersTile& tile) {
    const PowersTile t = tile;
    // The lanes of kLanes rows merge in one tree, which leaves each row's sum in its own lane.
    for (Index first = 0; first < t.rows; first += kLanes) {
      const Index count = lesser(kLanes, t.rows - first);
      Sum::State s[kLanes]{};
#pragma GCC unroll 1
      for (Index k = 0; k < count; ++k) s[k] = {row_sum(t, first + k)};
      LANEWISE_UNROLL
      for (int width = kLanes / 2; width > 0; width /= 2) {
        LANEWISE_UNROLL
        for (int k = 0; k < width; ++k) s[k] = merge_pairs<Sum>(s[2 * k], s[2 * k + 1]);
      }
      store(as<Lane>(t.sums) + first, s[0].at[0], First{count});
    }
  }

 private:
  static constexpr Index kWide = kChains * kLanes;

  static LANEWISE_INLINE Vec row_sum(const PowersTile& t, Index row) {
    const Lane* x = as<Lane>(t.x + row * t.x_stride);
    Lane* y = as<Lane>(t.y + row * t.y_stride);
    const Vec top = splat(as<Lane>(t.tops)[row]);
    const auto fetch = [&](Index i, auto count) LANEWISE_INLINE_LAMBDA {
      prefetch<count.value * kSize<Lane>>(x + i, t.x_ahead);
      prefetch<count.value * kSize<Lane>>(y + i, t.y_ahead);
    };
    Vec total{};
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
        if constexpr (kStores) store_four(y + i, e);
        block += (e[0] + e[1]) + (e[2] + e[3]);
      }
      total += block;
    }
    for_each_vector(t.columns - i, [&](Index j, auto lanes) LANEWISE_INLINE_LAMBDA {
      fetch(i + j, Count<kLanes>{});
      const Vec e = formulas::ExpBelow::of(load(x + i + j, lanes), top);
      if constexpr (kStores) store(y + i + j, e, lanes);
      total += std::is_same_v<decltype(lanes), All> ? e : select(in_use(lanes), e, Vec{});
    });
    return total;
  }
};

template <class T, bool kCentres>
void weigh_rows(const WeighTile& tile) {
  const MapTile t = tile.map;
  const Lane *gamma = as<Lane>(tile.gamma), *beta = as<Lane>(tile.beta);
  for (Index row = 0; row < t.rows; ++row) {
    const T* x = as<T>(t.x + row * t.x_stride);
    const auto coefficient = [&](int k) LANEWISE_INLINE_LAMBDA {
      return splat(as<Lane>(t.coefficients.values)[kCentres * k * t.coefficients.spacing + row]);
    };
    const Vec mean = coefficient(0), scale = coefficient(1), offset = coefficient(2);
    const auto compute = [&](Index i, auto lanes) LANEWISE_INLINE_LAMBDA {
      const Vec v = load(x + i, lanes), weight = load(gamma + i, lanes);
      if constexpr (!kCentres) return v * scale * weight;
      return fma(fma(v - mean, scale, offset), weight, load(beta + i, lanes));
    };
    const auto fetch = [&](Index i, auto count) LANEWISE_INLINE_LAMBDA {
      prefetch<count.value * kSize<T>>(x + i, t.x_ahead);
    };
    write_run(as<T>(t.y + row * t.y_stride), t.columns, t.streaming, t.y_ahead, compute, fetch);
  }
}

}  // namespace lanewise::LANEWISE_TARGET
