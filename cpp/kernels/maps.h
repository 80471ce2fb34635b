// The functions that the map kernel applies. Each passes NaN through and gives its limit at the
// infinities. `a` to `d` are the tile's parameters.
#pragma once

#include "simd/simd.h"

#if LANEWISE_LANE_IS_FLOAT
#include "simd/math.h"
#endif

namespace lanewise::LANEWISE_TARGET {

struct Function {
  static constexpr int kCoefficients = 0;
  Vec a, b, c, d;
};

struct Convert : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const { return x; }
};

struct Clip : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const { return clamp(x, a, b); }
};

#if !LANEWISE_LANE_IS_FLOAT

#ifndef LANEWISE_IS_MINIMAL
struct LookUp : Function {
  ByteTable table;
  LANEWISE_INLINE Vec operator()(Vec x) const {
    return same_bits<Vec>(table(same_bits<Register>(x)));
  }
};
#endif

struct Offset : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const { return x + a; }
};

#else

struct Dequantize : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const { return (x - a) * b; }
};

// What quantizes gives the bits of integers. Ties go to even before the zero point is added.
LANEWISE_INLINE Vec code_of(Vec steps, Vec zero_point) {
  return from_bits(nearest_int(steps) + __builtin_convertvector(zero_point, IVec));
}

struct Quantize : Function {
  // Then nothing below overflows or underflows.
  bool is_ordinary = kHasExactFma && Lane{0x1p-64} < d[0] && d[0] < Lane{0x1p64};
  Vec inverse = 1 / d, least = (a - c) * d, greatest = (b - c) * d;

  LANEWISE_INLINE Vec operator()(Vec x) const {
    if (__builtin_expect(!is_ordinary, 0)) return code_of(clamp(x / d, a - c, b - c), c);
    // This is the quotient to the last bit, as Markstein showed, and quicker than dividing.
    x = clamp(x, least, greatest);
    const Vec rough = x * inverse;
    return code_of(fma(fma(-rough, d, x), inverse, rough), c);
  }
};

struct QuantizeChannels : Function {
  static constexpr int kCoefficients = 2;
  LANEWISE_INLINE Vec operator()(Vec x, Vecs<2> own) const {
    const auto& [zero_point, scale] = own.at;
    return code_of(clamp(x / scale, a - zero_point, b - zero_point), zero_point);
  }
};

struct Divide : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const { return x / a; }
};

struct Scale : Function {
  static constexpr int kCoefficients = 1;
  LANEWISE_INLINE Vec operator()(Vec x, Vecs<1> factor) const { return x * factor.at[0]; }
};

struct Abs : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const { return abs(x); }
};

struct Linear : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const { return fma(x, a, b); }
};

struct Sqrt : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const { return sqrt(x); }
};

struct Square : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const { return x * x; }
};

struct LeakyRelu : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const { return select(less(x, Vec{}), x * a, x); }
};

struct Elu : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const {
    return select(less(x, Vec{}), a * exp2m1(x * kLog2E), x);
  }
};

struct Softplus : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const {
    return at_least(x, Vec{}) + log1p_of_fraction(exp2(abs(x) * -kLog2E));
  }
};

// a * tanh(b * x)
struct Tanh : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const {
    const Vec m = exp2m1(abs(x) * (abs(b) * (-2 * kLog2E)));
    return times_sign(fma(m / (m + 2), times_sign(-a, b), Vec{}), x);  // Adding 0 turns -0 into 0.
  }
};

// 1 + e^(-gain * x)
LANEWISE_INLINE Vec inverse_logistic(Vec x, Vec gain) {
  return exp2_plus(at_most(x * (gain * -kLog2E), splat(kExponentBias + 1)), 1);
}

struct Sigmoid : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const { return 1 / inverse_logistic(x, splat(1)); }
};

struct Silu : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const {
    const Vec divisor = inverse_logistic(x, a);
    return select(less_equal(splat(kHighest), divisor), Vec{}, x / divisor);
  }
};

struct HardSwish : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const {
    x = at_least(x, splat(-3));
    return x * at_most((x + 3) * (Lane{1} / 6), splat(1));
  }
};

struct Gelu : Function {
  LANEWISE_INLINE Vec operator()(Vec x) const {
    const Vec t = at_most(abs(x), splat(kNormalTailEnd));  // Infinity times zero would be NaN.
    return fma(-t, normal_tail(t), at_least(x, Vec{}));
  }
};

// Subtracting first keeps the answer when the mean is large; x * scale + offset would not.
template <class Then>
struct Affine : Function {
  static constexpr int kCoefficients = 3;
  LANEWISE_INLINE Vec operator()(Vec x, Vecs<3> coefficients) const {
    const auto& [mean, scale, offset] = coefficients.at;
    return Then{{a, b, c, d}}(fma(x - mean, scale, offset));
  }
};

struct AffineDivide : Function {
  static constexpr int kCoefficients = 3;
  LANEWISE_INLINE Vec operator()(Vec x, Vecs<3> coefficients) const {
    const auto& [mean, divisor, offset] = coefficients.at;
    return (x - mean) / divisor + offset;
  }
};

// F after a Dequantize, all in registers.
template <class F>
struct Dequantized {
  static constexpr int kCoefficients = F::kCoefficients;
  F f;
  Dequantize dequantize;

  LANEWISE_INLINE Vec operator()(Vec x, Vecs<kCoefficients> coefficients) const {
    return f(dequantize(x), coefficients);
  }
};

// Scale or Affine<Clip> between a Dequantize and a Quantize. Both codings are folded into the
// coefficients, which compilers do once for all the elements that share them. It is within one
// code.
template <class F>
struct Requantized {
  static constexpr int kCoefficients = F::kCoefficients;
  Function f, dequantize, quantize;
  Vec inverse = 1 / quantize.d, gain = dequantize.b * inverse, per_code = 1 / dequantize.b;
  Vec low = steps_to(f.a, kLowest), high = steps_to(f.b, kHighest);

  LANEWISE_INLINE Vec operator()(Vec x, Vecs<1> factor) const {
    return code((x - dequantize.a) * (factor.at[0] * gain));
  }
  LANEWISE_INLINE Vec operator()(Vec x, Vecs<3> coefficients) const {
    const auto& [mean, scale, offset] = coefficients.at;
    return code(fma((x - dequantize.a) - mean * per_code, scale * gain, offset * inverse));
  }

  LANEWISE_INLINE Vec steps_to(Vec bound, Lane unbounded) const {
    const Vec value = std::is_same_v<F, Scale> ? splat(unbounded) : bound;
    return clamp(value / quantize.d, quantize.a - quantize.c, quantize.b - quantize.c);
  }
  LANEWISE_INLINE Vec code(Vec steps) const { return code_of(clamp(steps, low, high), quantize.c); }
};

#endif

}  // namespace lanewise::LANEWISE_TARGET
