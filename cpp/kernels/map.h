// Applies a function to every element of a tile.
#pragma once

#include "kernels/maps.h"
#include "kernels/numbers.h"
#include "simd/group.h"
#include "simd/interleave.h"

namespace lanewise::LANEWISE_TARGET {

template <Index kCount>
using Count = std::integral_constant<Index, kCount>;

// Starts to fetch what a run of stores will overwrite, unless the CPU can avoid reading it at all.
template <Index kBytes>
LANEWISE_INLINE void prefetch_run([[maybe_unused]] const void* y, [[maybe_unused]] Index ahead) {
#ifndef LANEWISE_DETECTS_STREAMS
  prefetch<kBytes>(y, ahead);
#endif
}

// Sets y[i] = compute(i, lanes) for a dense run, and write_group(i) does so for kChains vectors.
// fetch(i, count) prefetches for as many elements.
template <class T, class Compute, class Fetch, class WriteGroup>
LANEWISE_INLINE void write_run(T* y, Index count, bool streaming, Index ahead, Compute compute,
                               Fetch fetch, WriteGroup write_group) {
  constexpr Index kWide = kChains * kLanes;
  constexpr Index kLeastAlignedRun = 6 * kWide, kPerLine = kCacheLine / kSize<T>;
  if (!kHasCheapParts && count <= kLanes) return store(y, compute(0, First{count}), First{count});
  // A store that straddles two cache lines costs double, so a long run starts by reaching a whole
  // vector. NEON's 16 bytes are how NumPy aligns anyway, and are all that AVX2's streams need.
  const auto address = reinterpret_cast<std::uintptr_t>(y);
  const bool aligns = sizeof(Vec) > 16 && count >= kLeastAlignedRun && address % sizeof(T) == 0;
  const bool streams_all =
      streaming && sizeof(Vec) < kCacheLine && address % 16 == 0 && count % kLanes == 0;
  const Index head = aligns && !streams_all ? static_cast<Index>(-address / sizeof(T) % kLanes) : 0;
  // Vectors that overlap their neighbours are computed first, since `y` may be the input.
  const Index last = count - kLanes;
  const bool overlaps = !kHasCheapParts && (count - head) % kLanes != 0;
  Vec first_result{}, last_result{};
  if (overlaps) last_result = compute(last, All{});
  if (head > 0) {
    if constexpr (kHasCheapParts) {
      store(y, compute(0, First{head}), First{head});
    } else {
      first_result = compute(0, All{});
    }
  }
  Index i = head;
  if (aligns && streaming) {
    // A plain store to a line that has been streamed waits for memory, so a run keeps them apart.
    const auto line_of = [&](Index at) LANEWISE_INLINE_LAMBDA {
      return at - static_cast<Index>((address / sizeof(T) + at) % kPerLine);
    };
    const Index plain_head = kHasCheapParts || head == 0 ? head : kLanes;
    const Index begin = streams_all ? 0 : line_of(plain_head + kPerLine - 1);
    const Index end = streams_all ? count : line_of(overlaps ? last : count);
    for (; i < end; i += kLanes) {
      fetch(i, Count<kLanes>{});
      const Vec result = compute(i, All{});
      i < begin ? store(y + i, result) : stream(y + i, result);
    }
  }
  i = for_each_group<kWide>(y, i, count, [&](Index first) LANEWISE_INLINE_LAMBDA {
    fetch(first, Count<kWide>{});
    prefetch_run<kWide * kSize<T>>(y + first, ahead);
    write_group(first);
  });
  const auto write = [&](auto lanes) LANEWISE_INLINE_LAMBDA {
    if constexpr (kLanes * kSize<T> >= kCacheLine / 2) {
      fetch(i, Count<kLanes>{});
      prefetch<1>(y + i, ahead);
    }
    store(y + i, compute(i, lanes), lanes);
  };
#pragma GCC unroll 1
  for (; i <= last; i += kLanes) write(All{});
  if constexpr (kHasCheapParts) {
    if (i < count) write(First{count - i});
  } else {
    if (head > 0) store(y, first_result);
    if (overlaps) store(y + last, last_result);
  }
}

template <class T, class Compute, class Fetch>
LANEWISE_INLINE void write_run(T* y, Index count, bool streaming, Index ahead, Compute compute,
                               Fetch fetch) {
  write_run(y, count, streaming, ahead, compute, fetch, [&](Index i) LANEWISE_INLINE_LAMBDA {
    Vec results[kChains];  // Loading all before storing any lets NEON pair the accesses.
    LANEWISE_UNROLL
    for (int k = 0; k < kChains; ++k) results[k] = compute(i + k * kLanes, All{});
    store_four(y + i, results);
  });
}

// A Clip with no upper bound, as in ReLU.
struct AtLeast : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const { return at_least(x, a); }
};

template <class F, class... Any>
inline constexpr bool kIsAnyOf = (std::is_same_v<F, Any> || ...);
// Functions so short that moving their vectors is much of the work. A longer one has no four
// adjacent registers to spare for a Group.
template <class F>
inline constexpr bool kIsLight =
#if LANEWISE_LANE_IS_FLOAT
    kIsAnyOf<F, Scale, Linear, Square, Dequantize, Affine<Clip>, Affine<AtLeast>> ||
#endif
    kIsAnyOf<F, Convert, Clip>;

template <class F, class In, class Out>
class MapTiles {
 public:
  static void run(const MapTile& tile) {
#if LANEWISE_LANE_IS_FLOAT
    // On x86, converting halves competes with the clamp for its ports.
    constexpr bool kSavesClamp =
        kSpecializes || (std::is_same_v<In, Half> && std::is_same_v<Out, Half>);
    if constexpr (kSavesClamp && std::is_same_v<F, Affine<Clip>>) {
      if (tile.parameters->b.real == kHighest) return MapTiles<Affine<AtLeast>, In, Out>::run(tile);
    }
#endif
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
    if (kSpecializes && kIsLight<F> && t.columns < kChains * kLanes) {
      const Index last = t.columns - kLanes;  // It overlaps the vector before, as in write_run.
      return for_each_row([&](const In* x, Out* y, auto apply) LANEWISE_INLINE_LAMBDA {
        prefetch<1>(x, t.x_ahead);
        const Vec last_result = apply(load(x + last), last, All{});
        LANEWISE_UNROLL
        for (Index i = 0; i < (kChains - 1) * kLanes; i += kLanes) {
          if (i > 0 && i >= last) break;
          store(y + i, apply(load(x + i), i, All{}));
        }
        store(y + last, last_result);
      });
    }
    for_each_row([&](const In* x, Out* y, auto apply) LANEWISE_INLINE_LAMBDA {
      const auto compute = [&](Index i, auto lanes) LANEWISE_INLINE_LAMBDA {
        return apply(load(x + i, lanes), i, lanes);
      };
      const auto fetch = [&](Index i, auto count) LANEWISE_INLINE_LAMBDA {
        prefetch<count.value * kSize<In>>(x + i, t.x_ahead);
      };
      if constexpr (kHasGroupAccess && kIsLight<F>) {
        const auto write_group = [&](Index i) LANEWISE_INLINE_LAMBDA {
          const Group<In> group(x + i);
          Vec results[kChains];
          LANEWISE_UNROLL
          for (int k = 0; k < kChains; ++k) results[k] = apply(group[k], i + k * kLanes, All{});
          store_group(y + i, results);
        };
        write_run(y, t.columns, t.streaming, t.y_ahead, compute, fetch, write_group);
      } else {
        write_run(y, t.columns, t.streaming, t.y_ahead, compute, fetch);
      }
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
      prefetch_run<N * kLanes * kSize<Out>>(as<Out>(t.y) + row * N, t.y_ahead);
      const In* x = as<In>(t.x) + row * N;
      Out* y = as<Out>(t.y) + row * N;
#ifdef LANEWISE_HAS_INTERLEAVED_ACCESS
      Vecs<N> v = load_interleaved<N>(x, lanes);
      LANEWISE_UNROLL
      for (int i = 0; i < N; ++i) v.at[i] = f(v.at[i], c);
      store_interleaved<N>(y, v, lanes);
#else  // It takes fewer shuffles to spread the coefficients than to part and join the elements.
      [&]<int... i>(std::integer_sequence<int, i...>) LANEWISE_INLINE_LAMBDA {
        const Vec v[] = {f(load(x + i * kLanes, lanes_of_vector(lanes, N, i)), spread<N, i>(c))...};
        (store(y + i * kLanes, v[i], lanes_of_vector(lanes, N, i)), ...);
      }(std::make_integer_sequence<int, N>{});
#endif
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
