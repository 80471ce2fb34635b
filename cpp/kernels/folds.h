// The folds that reductions and windows share. Each has:
//
//   State               one or two vectors; every lane is a reduction of its own
//   neutral(pivot)      an element that changes no result, to fill a partial vector
//   first(element)      the state of one element
//   add(state, element) for elements in rising order of position
//   add_packed(state, packed)  the same for a Packed, if the fold only adds
//   merge(a, b)         for states in any order
#pragma once

#include "kernels/table.h"
#include "simd/interleave.h"

namespace lanewise::LANEWISE_TARGET {

struct Element {
  Vec value;
  Vec pivot;
  IVec position;
};

// A fold whose state is just the values, combined.
template <class Combine>
struct PlainFold {
  static constexpr int kParts = 1;
  using State = Vecs<1>;
  static LANEWISE_INLINE Vec neutral(Vec) { return splat(Combine::kNeutral); }
  static LANEWISE_INLINE State first(Element x) { return {x.value}; }
  static LANEWISE_INLINE State add(State s, Element x) { return merge({x.value}, s); }
  static LANEWISE_INLINE State merge(State a, State b) {
    return {Combine::combine(a.at[0], b.at[0])};
  }
};

struct Sum : PlainFold<Sum> {
  static constexpr Lane kNeutral = 0;
  static LANEWISE_INLINE Vec combine(Vec a, Vec b) { return a + b; }
  static LANEWISE_INLINE State add_packed(State s, auto x) { return {x.add_to(s.at[0])}; }
};

struct SumSquares : Sum {
  static LANEWISE_INLINE State first(Element x) { return {x.value * x.value}; }
  static LANEWISE_INLINE State add(State s, Element x) { return {fma(x.value, x.value, s.at[0])}; }
  static LANEWISE_INLINE State add_packed(State s, auto x) { return {x.add_squares_to(s.at[0])}; }
};

struct Product : PlainFold<Product> {
  static constexpr Lane kNeutral = 1;
  static LANEWISE_INLINE Vec combine(Vec a, Vec b) { return a * b; }
};

struct Min : PlainFold<Min> {
  static constexpr Lane kNeutral = kHighest;
  static LANEWISE_INLINE Vec combine(Vec a, Vec b) { return min(a, b); }
  static LANEWISE_INLINE Mask matches_or_beats(Vec a, Vec b) { return less_equal(a, b); }
};

struct Max : PlainFold<Max> {
  static constexpr Lane kNeutral = kLowest;
  static LANEWISE_INLINE Vec combine(Vec a, Vec b) { return max(a, b); }
  static LANEWISE_INLINE Mask matches_or_beats(Vec a, Vec b) { return less_equal(b, a); }
};

// The extreme value and its position: the first NaN's, or else the first tie's.
template <class Extreme>
struct Arg {
  using Plain = Extreme;
  static constexpr int kParts = 2;
  using State = Vecs<2>;
  static LANEWISE_INLINE Vec neutral(Vec) { return splat(Extreme::kNeutral); }
  static LANEWISE_INLINE Mask holds(Vec value, Vec rival) {
    return or_nan(Extreme::matches_or_beats(value, rival), value);
  }
  static LANEWISE_INLINE State first(Element x) { return {x.value, from_bits(x.position)}; }
  static LANEWISE_INLINE State add(State s, Element x) {
    const Mask stays = holds(s.at[0], x.value);
    return {kExtremesAreDear ? select(stays, s.at[0], x.value) : Extreme::combine(x.value, s.at[0]),
            select(stays, s.at[1], from_bits(x.position))};
  }
  static LANEWISE_INLINE State merge(State a, State b) {
    // A side that loses puts the other's position forward, so the lesser one is right either way.
    const IVec from_a = to_bits(select(holds(a.at[0], b.at[0]), a.at[1], b.at[1]));
    const IVec from_b = to_bits(select(holds(b.at[0], a.at[0]), b.at[1], a.at[1]));
    return {Extreme::combine(a.at[0], b.at[0]), from_bits(min_int(from_a, from_b))};
  }
};

#if LANEWISE_LANE_IS_FLOAT
// Products of factors near one round down more often than up, so over many their error grows in
// proportion. This carries the error along.
struct CompensatedProduct {
  static constexpr int kParts = 2;
  using State = Vecs<2>;
  static LANEWISE_INLINE Vec neutral(Vec) { return splat(1); }
  static LANEWISE_INLINE State first(Element x) { return {x.value, Vec{}}; }
  static LANEWISE_INLINE State add(State s, Element x) {
    const Vec product = s.at[0] * x.value;
    return {product, fma(s.at[1], x.value, product_error(s.at[0], x.value, product))};
  }
  static LANEWISE_INLINE State merge(State a, State b) {
    const State s = add(a, {b.at[0], Vec{}, IVec{}});
    return {s.at[0], fma(a.at[0], b.at[1], s.at[1])};
  }
};

// A product that keeps its exponent apart, so that it can neither overflow nor underflow.
struct ScaledProduct {
  static constexpr int kParts = 2;
  using State = Vecs<2>;
  static LANEWISE_INLINE Vec neutral(Vec) { return splat(1); }
  // Scaling by a power of two is exact, and leaves zero, infinity and NaN as they are.
  static LANEWISE_INLINE State rescale(Vec value, IVec exponent) {
    constexpr Int kUnit = Int{1} << kMantissaBits, kInverse = 2 * kExponentBias * kUnit;
    const IVec biased = min_int(to_bits(value) & (kInverse + kUnit), splat_int(kInverse - kUnit));
    return {value * from_bits(kInverse - biased),
            from_bits(exponent + (biased >> kMantissaBits) - kExponentBias)};
  }
  static LANEWISE_INLINE State first(Element x) { return rescale(x.value, IVec{}); }
  static LANEWISE_INLINE State add(State s, Element x) { return merge(first(x), s); }
  static LANEWISE_INLINE State merge(State a, State b) {
    return rescale(a.at[0] * b.at[0], to_bits(a.at[1]) + to_bits(b.at[1]));
  }
};
#endif

struct Deviations {
  static constexpr int kParts = 2;
  using State = Vecs<2>;
  static LANEWISE_INLINE Vec neutral(Vec pivot) { return pivot; }
  static LANEWISE_INLINE State first(Element x) {
    const Vec deviation = x.value - x.pivot;
    return {deviation, deviation * deviation};
  }
  static LANEWISE_INLINE State add(State s, Element x) {
    const Vec deviation = x.value - x.pivot;
    return {s.at[0] + deviation, fma(deviation, deviation, s.at[1])};
  }
  static LANEWISE_INLINE State add_packed(State s, auto x) {
    return {x.add_to(s.at[0]), x.add_squares_to(s.at[1])};
  }
  static LANEWISE_INLINE State merge(State a, State b) {
    return {a.at[0] + b.at[0], a.at[1] + b.at[1]};
  }
};

template <class F>
inline constexpr bool kIsSum = std::is_base_of_v<Sum, F>;
template <class F>
inline constexpr bool kHasPivot = std::is_same_v<F, Deviations>;
template <class F>
inline constexpr bool kAdds = kIsSum<F> || kHasPivot<F>;
// Such a fold has only the loop that serves rows of any length, to keep the wheel small.
template <class F>
inline constexpr bool kIsRare = requires { F::rescale; };
// So a row's last vector may overlap the one before it.
template <class F>
inline constexpr bool kIgnoresRepeats = std::is_same_v<F, Min> || std::is_same_v<F, Max>;

// Adds two elements in turn.
template <class F>
LANEWISE_INLINE typename F::State add_both(typename F::State s, Element a, Element b) {
  if constexpr (std::is_same_v<F, Min>) return {min(b.value, a.value, s.at[0])};
  if constexpr (std::is_same_v<F, Max>) return {max(b.value, a.value, s.at[0])};
  return F::add(F::add(s, a), b);
}
// Whether that is worth a loop of its own.
template <class F>
inline constexpr bool kGainsByPairs = kExtremesAreDear && kIgnoresRepeats<F>;

template <class F, int N>
LANEWISE_INLINE typename F::State fold_all(const Element (&x)[N]) {
  typename F::State s = F::first(x[0]);
  LANEWISE_UNROLL
  for (int i = 1; i + 1 < N; i += 2) s = add_both<F>(s, x[i], x[i + 1]);
  return N % 2 == 0 ? F::add(s, x[N - 1]) : s;
}

// Merges neighbouring lanes: those of `a` fill the low half of each block, those of `b` the high.
template <class F>
LANEWISE_INLINE typename F::State merge_pairs(typename F::State a, typename F::State b) {
#ifdef LANEWISE_HAS_PAIRWISE_EXTREMES
  if constexpr (std::is_same_v<F, Min>) return {min_pairs(a.at[0], b.at[0])};
  if constexpr (std::is_same_v<F, Max>) return {max_pairs(a.at[0], b.at[0])};
#endif
  typename F::State even, odd;
  LANEWISE_UNROLL
  for (int part = 0; part < F::kParts; ++part) {
    if constexpr (kAdds<F>) {
      a.at[part] = add_pairs(a.at[part], b.at[part]);
    } else {
      const Vecs<2> pairs = in_blocks::unzip(Vecs<2>{a.at[part], b.at[part]});
      even.at[part] = pairs.at[0];
      odd.at[part] = pairs.at[1];
    }
  }
  if constexpr (kAdds<F>) {
    return a;
  } else {
    return F::merge(even, odd);
  }
}

// A level of a tree that merges all the lanes of each of kLanes states into a lane for each. `left`
// is how many states the level leaves. Only the last crosses blocks.
template <class F>
LANEWISE_INLINE typename F::State merge_level(int left, typename F::State a, typename F::State b) {
  if (kBlock == kLanes || left > 1) return merge_pairs<F>(a, b);
  LANEWISE_UNROLL
  for (int part = 0; part < F::kParts; ++part) {
    const Vecs<2> blocks = deal_blocks(Vecs<2>{a.at[part], b.at[part]});
    a.at[part] = blocks.at[0];
    b.at[part] = blocks.at[1];
  }
  return F::merge(a, b);
}

// The last levels of that tree.
template <class F, int N>
LANEWISE_INLINE typename F::State merge_levels(typename F::State (&s)[N]) {
  LANEWISE_UNROLL
  for (int left = N / 2; left > 0; left /= 2) {
    LANEWISE_UNROLL
    for (int k = 0; k < left; ++k) s[k] = merge_level<F>(left, s[2 * k], s[2 * k + 1]);
  }
  return s[0];
}

}  // namespace lanewise::LANEWISE_TARGET
