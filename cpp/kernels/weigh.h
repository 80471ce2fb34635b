// The last pass of a layer norm or an RMS norm, whose coefficients go both by rows and by columns.
#pragma once

#include "kernels/map.h"

namespace lanewise::LANEWISE_TARGET {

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
