// GLSL's own functions lose digits: exp for large arguments, log near one, and sin and cos outside
// one turn. These are within 1e-6, which is relative for the first two and absolute for the others.

// The first part has few enough digits that its product with an exponent is exact.
#define LN_2_HIGH 0.693145752f
#define LN_2_LOW 1.42860677e-6f

float close_exp(float v) {
  float bounded = clamp(v, -110.0f, 110.0f);
  float n = rint(bounded * LOG2_E);
  float rest = as_written(bounded - n * LN_2_HIGH) - n * LN_2_LOW;
  return is_nan(v) ? v : scale_by(exp2(as_written(rest) * LOG2_E), int(n));
}

// Twice the series of atanh((m - 1) / (m + 1)), for a mantissa within a factor of sqrt(2) of one.
float close_log(float v) {
  Scaled parts = split(v);
  bool halves = parts.mantissa > 1.41421356f;
  float gap = as_written((halves ? 0.5f : 1.0f) * parts.mantissa - 1.0f);
  float n = float(parts.exponent + (halves ? 1 : 0));
  float s = gap / (gap + 2.0f);
  float q = s * s;
  float series = s * (2.0f + q * (2.0f / 3.0f + q * (0.4f + q * (2.0f / 7.0f + q * (2.0f / 9.0f)))));
  if (is_nan(v) || v == INFINITE) return v;
  return v > 0.0f ? series + n * 0.693147181f : v == 0.0f ? -INFINITE : NOT_A_NUMBER;
}

// The fraction of a turn in so many radians, in units of 2^-32, by the method of Payne and Hanek.
// `size` is at least a half.
uint turns_in(float size) {
  // The bits of 1 / (2 pi), after a word of zeros.
  const uint bits[7] =
      uint[7](0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u);
  // Earlier bits make whole turns.
  int first = clamp(int(as_uint(size) >> 23) - 150 + 32, 0, 159);
  int word = first >> 5, shift = first & 31;
  uint high = bits[word] << shift | bits[word + 1] >> 1 >> (31 - shift);
  uint low = bits[word + 1] << shift | bits[word + 2] >> 1 >> (31 - shift);
  uint significand = as_uint(size) & 0x7fffffu | 0x800000u;
  return significand * high + high_word(significand, low);
}

// sin(|v| + quarters * pi / 2), by Taylor's series around the nearest quarter turn.
float sine_after(float v, uint quarters) {
  float r = abs(v);
  if (r > 0.785398163f) {
    uint turns = turns_in(r);
    quarters += (turns + 0x20000000u) >> 30;
    r = float(int(turns << 2)) * 3.65729520e-10f;  // pi / 2^33
  }
  float q = r * r;
  float sine = r + r * q * (-1.0f / 6.0f + q * (1.0f / 120.0f + q * (q / 362880.0f - 1.0f / 5040.0f)));
  float cosine = 1.0f + q * (-0.5f + q * (1.0f / 24.0f + q * (q / 40320.0f - 1.0f / 720.0f)));
  float size = (quarters & 1u) == 0u ? sine : cosine;
  return as_uint(abs(v)) >= 0x7f800000u ? NOT_A_NUMBER : (quarters & 2u) == 0u ? size : -size;
}

float close_sin(float v) { return as_float(as_uint(sine_after(v, 0u)) ^ as_uint(v) & 0x80000000u); }

#define exp close_exp
#define log close_log
#define sin close_sin
#define cos(v) sine_after(v, 1u)
