// Elementary functions of float vectors, over just the ranges that activations need. NaN gives NaN.
#pragma once

#include "simd/simd.h"

namespace lanewise::LANEWISE_TARGET {

// Polynomials, with the lowest power first, that fit these:
//   kExp2Slope     (2^x - 1) / x for |x| <= 1/2
//   kLog1pSlope    ln(1 + x) / x for 0 <= x <= 1
//   kLogNormalTail log2 of the normal tail at t
//   kNormalRatio   that tail over u * exp(-t^2 / 2), in u = 1 / (1 + kTailStretch * t)
// Past kNormalTailEnd, the tail is zero.
#if LANEWISE_LANE_BITS == 32
// Minimax fits. The first two have relative errors within 5e-7 and 2e-7. The third leaves t times
// the tail within 4e-7, and within 4% of itself however small it is.
inline constexpr Lane kExp2Slope[] = {0.693147144f, 0.240223513f, 0.0555050021f, 0.00966624542f,
                                      0.00133335382f};
inline constexpr Lane kLog1pSlope[] = {0.999999806f, -0.499974054f, 0.332754796f,  -0.244954616f,
                                       0.177452381f, -0.107681664f, 0.0440895963f, -0.00853919845f};
inline constexpr Lane kLogNormalTail[] = {-1.00000346f,    -1.1510824f,     -0.459086627f,
                                          -0.0531069599f,  0.00797939394f,  -0.000776141125f,
                                          4.16484945e-05f, -9.15042961e-07f};
inline constexpr Lane kNormalTailEnd = 14;
#else
// Chebyshev fits, whose relative errors are within 2e-16, 2e-16 and 6e-15.
inline constexpr Lane kExp2Slope[] = {
    0.6931471805599453,     0.24022650695910097,   0.0555041086648216,    0.009618129107606888,
    0.0013333558146416936,  0.0001540353044173605, 1.525273382983612e-05, 1.321544258792169e-06,
    1.0178062445845774e-07, 7.072585949269223e-09, 4.4549605981865186e-10};
inline constexpr Lane kLog1pSlope[] = {
    0.9999999999999999,   -0.49999999999994904,   0.3333333333265183,    -0.24999999963629108,
    0.19999998967920216,  -0.16666648665905762,   0.1428550383563181,    -0.12498253933280125,
    0.11100412403994149,  -0.09950159794480418,   0.08910457377919344,   -0.07816619989902081,
    0.06504582676908699,  -0.049194866349137806,  0.032211731805770014,  -0.01733799236127139,
    0.007238154348004206, -0.0021722632494827515, 0.0004137149986328025, -3.736111090625511e-05};
inline constexpr Lane kNormalRatio[] = {
    0.13962979814847745,  0.1396297974218795,      0.12252517745058737,  0.08831510699693924,
    0.04330049986748866,  -0.00014375220560720295, -0.02503288967459657, -0.037136090262580676,
    0.056708811361821945, -0.2515594407251159,     1.0166904865775523,   -2.8682269611899613,
    6.584991475285863,    -12.118790447345502,     17.179444248911352,   -18.44357944815203,
    14.880786713208677,   -8.90998308863787,       3.854248741490438,    -1.1423121287389115,
    0.2081001221976247,   -0.017606731986524814};
inline constexpr Lane kTailStretch = 0.35, kNormalTailEnd = 39;
#endif

template <int N>
LANEWISE_INLINE Vec polynomial(Vec x, const Lane (&coefficients)[N]) {
  Vec sum = splat(coefficients[N - 1]);
  LANEWISE_UNROLL
  for (int i = N - 2; i >= 0; --i) sum = fma(sum, x, splat(coefficients[i]));
  return sum;
}

inline constexpr Lane kLog2E = 1.4426950408889634;

// 2^t = power * (1 + rest * slope), where `power` is a power of two.
struct Exponential {
  Vec power, rest, slope;
};

// For t <= kExponentBias + 1. The power is zero below the normal floats, and infinity above them.
LANEWISE_INLINE Exponential split_exp2(Vec t) {
  const Vec rounder = splat(kRounder + kExponentBias);
  t = at_least(t, splat(-kExponentBias));
  const Vec rounded = t + rounder;
  const Vec rest = t - (rounded - rounder);
  return {same_bits<Vec>(same_bits<UVec>(rounded) << kMantissaBits), rest,
          polynomial(rest, kExp2Slope)};
}

// 2^t + addend
LANEWISE_INLINE Vec exp2_plus(Vec t, Lane addend) {
  const auto [power, rest, slope] = split_exp2(t);
  return fma(fma(rest, slope, splat(1)), power, splat(addend));
}

LANEWISE_INLINE Vec exp2(Vec t) { return exp2_plus(t, 0); }

// 2^t - 1 for t <= 0.
LANEWISE_INLINE Vec exp2m1(Vec t) {
  const auto [power, rest, slope] = split_exp2(t);
  return fma(power, rest * slope, power - 1);
}

// ln(1 + x) for 0 <= x <= 1.
LANEWISE_INLINE Vec log1p_of_fraction(Vec x) { return x * polynomial(x, kLog1pSlope); }

// The chance that a standard normal variable exceeds t >= 0.
LANEWISE_INLINE Vec normal_tail(Vec t) {
#if LANEWISE_LANE_BITS == 32
  return exp2(polynomial(t, kLogNormalTail));
#else
  const Vec u = 1 / fma(t, splat(kTailStretch), splat(1));
  return u * polynomial(u, kNormalRatio) * exp2(t * t * (-kLog2E / 2));
#endif
}

}  // namespace lanewise::LANEWISE_TARGET
