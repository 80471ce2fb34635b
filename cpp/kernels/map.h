// Applies a function to every element of a tile.
#pragma once

#include "kernels/maps.h"
#include "kernels/numbers.h"
#include "simd/interleave.h"

namespace lanewise::LANEWISE_TARGET {

template <Index kCount>
using Count = std::integral_constant<Index, kCount>;

// Sets y[i] = compute(i, lanes) for a dense run. fetch(i, count) prefetches for as many elements.
template <class T, class Compute, class Fetch>
LANEWISE_INLINE void write_run(T* y, Index count, bool streaming, Index ahead, Compute compute,
                               Fetch fetch) {
  constexpr Index kWide = kChains * kLanes;
  const auto address = reinterpret_cast<std::uintptr_t>(y);
  Index i = 0;
  // A store that straddles two cache lines costs double, so a long run starts by reaching a whole
  // vector. NEON's 16 bytes are how NumPy aligns anyway.
  if (sizeof(Vec) > 16 && count >= 2 * kWide && address % sizeof(T) == 0) {
    i = static_cast<Index>(-address / sizeof(T) % kLanes);
    if (i > 0) store(y, compute(0, First{i}), First{i});
    if (streaming) {
      for (; i + kLanes <= count; i += kLanes) {
        fetch(i, Count<kLanes>{});
        stream(y + i, compute(i, All{}));
      }
    }
  }
  for (; i + kWide <= count; i += kWide) {
    fetch(i, Count<kWide>{});
    prefetch<kWide * kSize<T>>(y + i, ahead);
    Vec results[kChains];  // Loading all before storing any lets NEON pair the accesses.
    LANEWISE_UNROLL
    for (int k = 0; k < kChains; ++k) results[k] = compute(i + k * kLanes, All{});
    store_four(y + i, results);
  }
  for_each_vector(count - i, [&](Index j, auto lanes) LANEWISE_INLINE_LAMBDA {
    if constexpr (kLanes * kSize<T> >= kCacheLine / 2) {
      fetch(i + j, Count<kLanes>{});
      prefetch<1>(y + i + j, ahead);
    }
    store(y + i + j, compute(i + j, lanes), lanes);
  });
}

template <class F, class In, class Out>
class MapTiles {
 public:
  static void run(const MapTile& tile) {
    const MapTile t = tile;  // A copy can stay in registers: `y` cannot alias it.
    const F f = function_of(t);
    if constexpr (F::kCoefficients == 0) {
      map_rows(t, [&](Index) LANEWISE_INLINE_LAMBDA {
        return [&](Vec x, Index, auto) LANEWISE_INLINE_LAMBDA { return f(x); };
      });
    } else if (t.coefficients.spread == Coefficients::kPerColumn) {
      per_column(t, f);
    } else {
      per_row(t, f);
    }
  }

 private:
  static LANEWISE_INLINE F function_of(const MapTile& t) {
    const auto stage = [&](int i) LANEWISE_INLINE_LAMBDA {
      const auto& [a, b, c, d] = t.parameters[i];
      return Function{splat(a), splat(b), splat(c), splat(d)};
    };
    if constexpr (requires { F::table; }) {
      return F{stage(0), decltype(F::table)(t.coefficients.values)};
    } else if constexpr (requires { F::quantize; }) {
      return F{stage(0), stage(1), stage(2)};
    } else if constexpr (requires { F::dequantize; }) {
      return F{{stage(0)}, {stage(1)}};
    } else {
      return F{stage(0)};
    }
  }

  // for_row(row) gives the function(x, column, lanes) to apply to that row.
  template <class ForRow>
  static LANEWISE_INLINE void map_rows(const MapTile& t, ForRow for_row) {
    const auto for_each_row = [&](auto body) LANEWISE_INLINE_LAMBDA {
      for (Index row = 0; row < t.rows; ++row) {
        body(as<In>(t.x + row * t.x_stride), as<Out>(t.y + row * t.y_stride), for_row(row));
      }
    };
    if (t.columns <= kLanes) {
      const First lanes{t.columns};
      return for_each_row([&](const In* x, Out* y, auto apply) LANEWISE_INLINE_LAMBDA {
        prefetch<1>(x, t.x_ahead);
        prefetch<1>(y, t.y_ahead);
        store(y, apply(load(x, lanes), 0, lanes), lanes);
      });
    }
    for_each_row([&](const In* x, Out* y, auto apply) LANEWISE_INLINE_LAMBDA {
      const auto compute = [&](Index i, auto lanes) LANEWISE_INLINE_LAMBDA {
        return apply(load(x + i, lanes), i, lanes);
      };
      const auto fetch = [&](Index i, auto count) LANEWISE_INLINE_LAMBDA {
        prefetch<count.value * kSize<In>>(x + i, t.x_ahead);
      };
      write_run(y, t.columns, t.streaming, t.y_ahead, compute, fetch);
    });
  }

  template <class Read>
  static LANEWISE_INLINE auto coefficients_at(const MapTile& t, Index i, Read read) {
    Vecs<F::kCoefficients> c;
    LANEWISE_UNROLL
    for (int k = 0; k < F::kCoefficients; ++k) {
      c.at[k] = read(as<Lane>(t.coefficients.values) + k * t.coefficients.spacing + i);
    }
    return c;
  }

  template <class Lanes>
  static LANEWISE_INLINE auto adjacent_coefficients(const MapTile& t, Index i, Lanes lanes) {
    return coefficients_at(t, i,
                           [&](const Lane* p) LANEWISE_INLINE_LAMBDA { return load(p, lanes); });
  }

  // For results that take longer to compute than to move: a few rows share the work on
  // coefficients. Gives the rows that are left.
  static LANEWISE_INLINE MapTile in_bands(MapTile t, const F& f) {
    constexpr Index kBand = 8, kWide = kChains * kLanes;
    if (t.columns < kWide || t.streaming) return t;
    if (t.x == t.y && t.columns % kWide != 0) return t;  // The last vectors overlap those before.
    for (; t.rows >= kBand; t.rows -= kBand, t.x += kBand * t.x_stride, t.y += kBand * t.y_stride) {
      for (Index column = 0; column < t.columns; column += kWide) {
        const Index i = lesser(column, t.columns - kWide);
        Vecs<F::kCoefficients> c[kChains];
        LANEWISE_UNROLL
        for (int k = 0; k < kChains; ++k) c[k] = adjacent_coefficients(t, i + k * kLanes, All{});
#pragma GCC unroll 1
        for (Index row = 0; row < kBand; ++row) {
          const In* x = as<In>(t.x + row * t.x_stride) + i;
          Out* y = as<Out>(t.y + row * t.y_stride) + i;
          prefetch<kWide * kSize<In>>(x, kBand * t.x_stride);
          prefetch<kWide * kSize<Out>>(y, kBand * t.y_stride);
          Vec results[kChains];
          LANEWISE_UNROLL
          for (int k = 0; k < kChains; ++k) results[k] = f(load(x + k * kLanes), c[k]);
          store_four(y, results);
        }
      }
    }
    return t;
  }

  static LANEWISE_INLINE void per_column(MapTile t, const F& f) {
    if constexpr (sizeof(In) == 1 || sizeof(Out) == 1 || std::is_same_v<Out, BFloat>)
      t = in_bands(t, f);
    map_rows(t, [&](Index) LANEWISE_INLINE_LAMBDA {
      return [&](Vec x, Index i, auto lanes)
                 LANEWISE_INLINE_LAMBDA { return f(x, adjacent_coefficients(t, i, lanes)); };
    });
  }

  template <int N>
  static LANEWISE_INLINE void interleaved_rows(const MapTile& t, const F& f) {
    for_each_vector(t.rows, [&](Index row, auto lanes) LANEWISE_INLINE_LAMBDA {
      const auto c = adjacent_coefficients(t, row, lanes);
      prefetch<N * kLanes * kSize<In>>(as<In>(t.x) + row * N, t.x_ahead);
      prefetch<N * kLanes * kSize<Out>>(as<Out>(t.y) + row * N, t.y_ahead);
      Vecs<N> v = load_interleaved<N>(as<In>(t.x) + row * N, lanes);
      LANEWISE_UNROLL
      for (int i = 0; i < N; ++i) v.at[i] = f(v.at[i], c);
      store_interleaved<N>(as<Out>(t.y) + row * N, v, lanes);
    });
  }

  static LANEWISE_INLINE void per_row(const MapTile& t, const F& f) {
    const bool varies = t.coefficients.spread == Coefficients::kPerRow;
    const bool dense = t.x_stride == t.columns * kSize<In> && t.y_stride == t.columns * kSize<Out>;
    const auto interleaved = [&](auto width)
                                 LANEWISE_INLINE_LAMBDA { interleaved_rows<width.value>(t, f); };
    if (varies && dense && with_interleaved_width(t.columns, interleaved)) return;
    map_rows(t, [&](Index row) LANEWISE_INLINE_LAMBDA {
      const auto c = coefficients_at(
          t, varies ? row : 0, [](const Lane* p) LANEWISE_INLINE_LAMBDA { return splat(*p); });
      return [&f, c](Vec x, Index, auto) LANEWISE_INLINE_LAMBDA { return f(x, c); };
    });
  }
};

}  // namespace lanewise::LANEWISE_TARGET
