// Arithmetic that every kernel shares.

#define INFINITE as_float(0x7f800000u)

Index least(Index a, Index b) { return a < b ? a : b; }
Index most(Index a, Index b) { return a > b ? a : b; }
bool within(Index i, Index extent) { return to_unsigned(i) < to_unsigned(extent); }

// A value, with the multiplier and shift that divide by it. GPUs have no integer division.
#define Divisor Index4

// For n >= 0.
Index divide(Index n, Divisor d) {
  return to_index((high_product(n, d.y) + to_unsigned(n)) >> to_unsigned(d.z));
}
Index modulo(Index n, Divisor d) { return n - divide(n, d) * d.x; }

float lane(float4 v, int i) { return i == 0 ? v.x : i == 1 ? v.y : i == 2 ? v.z : v.w; }

#ifndef HAS_SHORTCUTS
// These two may take a subnormal number for zero, or give zero for one.
float rough_inverse(float v) { return 1.0f / v; }
float rough_exp2(float v) { return exp2(v); }
float max_or_nan(float a, float b) { return a > b || is_nan(a) ? a : b; }
float min_or_nan(float a, float b) { return a < b || is_nan(a) ? a : b; }
#endif

// A GPU may miss a quotient or a root by 3 units in the last place, so that the mean of ones is
// not one. A step of Newton's method mends that; at zero and infinity it fails, and is not needed.
float quotient(float a, float b) {
  float inverse = rough_inverse(b);
  float rough = a * inverse;
  float fine = rough + (a - rough * b) * inverse;
  return is_nan(fine) ? rough : fine;
}

float root(float v) {
  float rough = sqrt(v);
  float fine = rough + (v - rough * rough) * (0.5f * rough_inverse(rough));
  return fabs(fine) < INFINITE ? fine : rough;
}

// For n from -126 to 127.
float power_of_two(int n) { return as_float(to_uint(n + 127) << 23); }

// mantissa * 2^exponent: a number that may be out of the range of float.
STRUCT(Scaled, float mantissa; int exponent;)

// The mantissa is from 1 to 2 in magnitude, or else it is zero, infinite or NaN.
Scaled split(float v) {
  bool is_subnormal = fabs(v) < power_of_two(-126);
  uint bits = as_uint(is_subnormal ? v * power_of_two(24) : v);
  int field = to_int((bits >> 23) & 0xffu);
  bool is_plain = field != 0 && field != 0xff;
  Scaled s;
  s.mantissa = is_plain ? as_float((bits & 0x807fffffu) | 0x3f800000u) : v;
  s.exponent = is_plain ? field - (is_subnormal ? 127 + 24 : 127) : 0;
  return s;
}

// v * 2^exponent, for a v not far from 1.
float scale_by(float v, int exponent) {
  int bounded = clamp(exponent, -250, 250);
  return v * power_of_two(bounded >> 1) * power_of_two(bounded - (bounded >> 1));
}
