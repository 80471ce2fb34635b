// Elementary functions over the whole range of floats, within a few units in the last place.
#pragma once

#include "simd/math.h"

namespace lanewise::LANEWISE_TARGET {

// Chebyshev fits in q = x^2, with the lowest power first:
//   kAtanhRest  (2 atanh(x) / x - 2) / q for |x| <= 3 - 2 sqrt(2)
//   kSineRest   (sin(x) / x - 1) / q for |x| <= pi / 2
//   kErfSlope   erf(x) / x for |x| <= 1
// kLn2 and kHalfPi are sums, whose first terms are so short that their multiples are exact: those
// of kHalfPi for angles under kLargeAngle. Past kExpEnd, e^-x is zero and e^x is infinite.
#if LANEWISE_LANE_BITS == 32
inline constexpr Lane kAtanhRest[] = {0.666666852f, 0.399887318f, 0.295821589f};
inline constexpr Lane kSineRest[] = {-0.166666667f, 0.00833333276f, -0.000198410838f,
                                     2.75362527e-06f, -2.40753224e-08f};
inline constexpr Lane kErfSlope[] = {1.12837917f,    -0.376126267f,  0.112835947f,
                                     -0.026854212f,  0.00518908742f, -0.000801686429f,
                                     7.87587506e-05f};
// log2(1 - erf(x)) for 1 <= x <= 4.
inline constexpr Lane kLogErfc[] = {-0.00110495693f, -1.62432119f,    -0.922085923f,
                                    -0.149003156f,   0.0326117928f,   -0.00495183632f,
                                    0.000457243471f, -1.91479706e-05f};
inline constexpr Lane kLn2[] = {0x1.62ep-1f, 0x1.0bfbe8p-15f};
inline constexpr Lane kHalfPi[] = {0x1.92p0f, 0x1.fb4p-12f, 0x1.444p-24f, 0x1.68c234p-39f};
inline constexpr Lane kLargeAngle = 8192, kExpEnd = 104, kErfEnd = 4;
#else
inline constexpr Lane kAtanhRest[] = {0.666666666666667,  0.3999999999989819,  0.28571428626570206,
                                      0.2222221103781659, 0.18182896183483085, 0.15331487235865734,
                                      0.14619343453512615};
inline constexpr Lane kSineRest[] = {-0.16666666666666666,    0.008333333333333316,
                                     -0.00019841269841254513, 2.755731921903942e-06,
                                     -2.5052107601268488e-08, 1.6058976295353712e-10,
                                     -7.643937905979405e-13,  2.731041918097912e-15};
inline constexpr Lane kErfSlope[] = {
    1.1283791670955126,      -0.37612638903183543,   0.11283791670945006,
    -0.02686617064323777,    0.0052239776071164225,  -0.0008548325975389692,
    0.00012055294904839707,  -1.492473690741966e-05, 1.6447424703317362e-06,
    -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10};
inline constexpr Lane kLn2[] = {0x1.62e42ffp-1, -0x1.718432a1b0e26p-35};
inline constexpr Lane kHalfPi[] = {0x1.921fb548p0, -0x1.de973dc8p-31, -0x1.9d9cceb8p-62,
                                   -0x1.1fc8f8cbb5bf7p-93};
inline constexpr Lane kLargeAngle = 0x1p22, kExpEnd = 746, kErfEnd = 6.5;
#endif

inline constexpr Lane kRootTwo = 1.4142135623730951, kInversePi = 0.3183098861837907;
// No float from this one up has a fraction.
inline constexpr Lane kLeastWhole = Int{1} << kMantissaBits;

template <int N>
LANEWISE_INLINE Vec less_multiples(Vec x, Vec count, const Lane (&terms)[N]) {
  LANEWISE_UNROLL
  for (int i = 0; i < N; ++i) x = fma(count, splat(-terms[i]), x);
  return x;
}

#ifndef LANEWISE_HAS_SCALING
// The power comes in halves, since the whole may be no normal number.
LANEWISE_INLINE Vec times_power_of_two(Vec v, Vec exponent) {
  const UVec fields =
      same_bits<UVec>(exponent + kRounder) - same_bits<UVec>(splat(kRounder - 2 * kExponentBias));
  const UVec half = fields >> 1;
  return v * same_bits<Vec>(half << kMantissaBits) *
         same_bits<Vec>((fields - half) << kMantissaBits);
}
#endif

LANEWISE_INLINE Vec exp(Vec x) {
  x = clamp(x, splat(-kExpEnd), splat(kExpEnd));
  const Vec exponent = fma(x, splat(kLog2E), splat(kRounder)) - kRounder;
  const Vec rest = less_multiples(x, exponent, kLn2) * kLog2E;
  return times_power_of_two(fma(rest, polynomial(rest, kExp2Slope), splat(1)), exponent);
}

LANEWISE_INLINE Vec log(Vec x) {
  constexpr Lane kLeastNormal = std::numeric_limits<Lane>::min();
  constexpr Lane kNan = std::numeric_limits<Lane>::quiet_NaN();
  const Mask is_subnormal = less(x, splat(kLeastNormal));
  const IVec bits = to_bits(select(is_subnormal, x * kLeastWhole, x));
  // x = 2^exponent * m, where m is within a factor of sqrt(2) of one.
  const IVec shift = (bits - to_bits(splat(kRootTwo / 2))) >> kMantissaBits;
  const Vec m = from_bits(bits - (shift << kMantissaBits));
  const Vec exponent = from_bits(shift + to_bits(splat(kRounder))) -
                       select(is_subnormal, splat(kRounder + kMantissaBits), splat(kRounder));
  const Vec s = (m - 1) / (m + 1), q = s * s;
  const Vec fraction = fma(s * q, polynomial(q, kAtanhRest), s + s);
  const Vec y = fma(exponent, splat(kLn2[0]), fma(exponent, splat(kLn2[1]), fraction));
  return select(less_equal(x, Vec{}), select(less(x, Vec{}), splat(kNan), splat(kLowest)),
                select(less(x, splat(kHighest)), y, x));
}

// A large angle needs hundreds of digits of pi, which the C library has.
template <bool kIsCosine>
static __attribute__((noinline)) Vec with_large_angles(Vec angles, Vec results) {
  for (int i = 0; i < kLanes; ++i) {
    if (angles[i] < kLargeAngle) continue;
    results[i] = static_cast<Lane>(kIsCosine ? __builtin_cos(angles[i]) : __builtin_sin(angles[i]));
  }
  return results;
}

template <bool kIsCosine>
LANEWISE_INLINE Vec sine(Vec x) {
  constexpr Lane kLead = kIsCosine ? 0.5 : 0;  // In half turns.
  const Vec angle = abs(x), rounded = fma(angle, splat(kInversePi), splat(kLead)) + kRounder;
  const Vec rest = less_multiples(angle, (rounded - kRounder - kLead) * 2, kHalfPi),
            q = rest * rest;
  const Vec is_odd = same_bits<Vec>(same_bits<UVec>(rounded) << (8 * sizeof(Lane) - 1));
  Vec y = times_sign(fma(rest * q, polynomial(q, kSineRest), rest), is_odd);
  if (__builtin_expect(any(less_equal(splat(kLargeAngle), angle)), 0))
    y = with_large_angles<kIsCosine>(angle, y);
  return kIsCosine ? y : times_sign(y, x);
}

LANEWISE_INLINE Vec erf(Vec x) {
  const Vec t = at_most(abs(x), splat(kErfEnd));
#if LANEWISE_LANE_BITS == 32
  const Vec tail = exp2(polynomial(t, kLogErfc));
#else
  const Vec tail = 2 * normal_tail(t * kRootTwo);
#endif
  return times_sign(select(less(t, splat(1)), t * polynomial(t * t, kErfSlope), 1 - tail), x);
}

LANEWISE_INLINE Vec rint(Vec x) {
  const Vec t = abs(x);
  return times_sign(select(less(t, splat(kLeastWhole)), t + kLeastWhole - kLeastWhole, t), x);
}

LANEWISE_INLINE Vec floor(Vec x) {
  const Vec nearest = rint(x);
  return select(less(x, nearest), nearest - 1, nearest);
}

LANEWISE_INLINE Vec ceil(Vec x) { return -floor(-x); }

}  // namespace lanewise::LANEWISE_TARGET
