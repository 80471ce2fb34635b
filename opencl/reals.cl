// A Real is a kernel's floating-point number: a double with USES_DOUBLE, and otherwise a float.
// Its exponents reach RANGE times as far as a float's.

#if USES_DOUBLE
#define Real double
#define Real2 double2
#define Real4 double4
#define RealBits ulong
#define to_real to_double
#define make_real4 make_double4
#define as_real as_double
#define as_real_bits as_ulong
#define to_real_bits to_ulong
#define FRACTION_BITS 52
#define RANGE 8
#define LOG2_E M_LOG2E
#else
#define Real float
#define Real2 float2
#define Real4 float4
#define RealBits uint
#define to_real to_float
#define make_real4 make_float4
#define as_real as_float
#define as_real_bits as_uint
#define to_real_bits to_uint
#define FRACTION_BITS 23
#define RANGE 1
#define LOG2_E 1.44269504f
#endif

// Values of the exponent's field: that of one, and that of infinity and NaN.
#define BIAS (128 * RANGE - 1)
#define TOP_FIELD (2 * BIAS + 1)
#define field_bits(field) (to_real_bits(field) << FRACTION_BITS)
#define INFINITE as_real(field_bits(TOP_FIELD))

#ifndef HAS_SHORTCUTS
// These two may take a subnormal number for zero, or give zero for one.
Real rough_inverse(Real v) { return 1.0f / v; }
Real rough_exp2(Real v) { return exp2(v); }
Real max_or_nan(Real a, Real b) { return a > b || is_nan(a) ? a : b; }
Real min_or_nan(Real a, Real b) { return a < b || is_nan(a) ? a : b; }
#endif

#if USES_DOUBLE
#define quotient(a, b) ((a) / (b))
#define root sqrt
#else
// A GPU may miss a float's quotient or root by 3 units in the last place, so that the mean of ones
// is not one. A step of Newton's method mends that. It fails only at zero and infinity.
float quotient(float a, float b) {
  float inverse = rough_inverse(b);
  float rough = a * inverse;
  float fine = rough - quick_product_error(rough, b, a) * inverse;
  return is_nan(fine) ? rough : fine;
}

float root(float v) {
  float rough = sqrt(v);
  float fine = rough - quick_product_error(rough, rough, v) * (0.5f * rough_inverse(rough));
  return fabs(fine) < INFINITE ? fine : rough;
}
#endif

Real rough_exp(Real v) { return rough_exp2(v * LOG2_E); }

// For n from 1 - BIAS to BIAS.
Real power_of_two(int n) { return as_real(field_bits(n + BIAS)); }

// mantissa * 2^exponent: a number that may be out of the range of a Real.
STRUCT(Scaled, Real mantissa; int exponent;)

// The mantissa is from 1 to 2 in magnitude, or else it is zero, infinite or NaN.
Scaled split(Real v) {
  const int lift = FRACTION_BITS + 1;  // Makes any subnormal number normal.
  bool is_subnormal = fabs(v) < power_of_two(1 - BIAS);
  RealBits bits = as_real_bits(is_subnormal ? v * power_of_two(lift) : v);
  int field = to_int(bits >> FRACTION_BITS) & TOP_FIELD;
  bool is_plain = field != 0 && field != TOP_FIELD;
  Scaled s;
  s.mantissa = is_plain ? as_real((bits & ~field_bits(TOP_FIELD)) | field_bits(BIAS)) : v;
  s.exponent = is_plain ? field - (is_subnormal ? BIAS + lift : BIAS) : 0;
  return s;
}

// v * 2^exponent, for a v not far from 1.
Real scale_by(Real v, int exponent) {
  int bounded = clamp(exponent, -250 * RANGE, 250 * RANGE);
  return as_written(v * power_of_two(bounded >> 1)) * power_of_two(bounded - (bounded >> 1));
}
