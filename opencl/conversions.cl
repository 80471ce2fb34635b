// Between elements and the numbers that kernels compute with. An element is the low bits of a
// uint2, whose other bits may be anything. Its type is a kind and a size in bytes. Those are always
// constants, so each call leaves only one of its branches. Each function has one `return`, since a
// GLSL compiler may wrap one that has more in a loop.

#define ABSENT 0
#define BOOLEAN 1
#define UNSIGNED 2
#define SIGNED 3
#define FLOATING 4
#define BFLOAT 5

uint2 truth(bool is_true) { return in_word(is_true ? 1u : 0u); }
int digits_of(int kind, int size) { return 8 * size - (kind == SIGNED ? 1 : 0); }

// An integer or a bool, in 64 bits.
uint2 whole_from(uint2 bits, int kind, int size) {
  int spare_bits = (32 - 8 * size) & 31;
  return size == 8          ? bits
         : kind == BOOLEAN  ? truth((bits.x & 0xffu) != 0u)
         : kind == UNSIGNED ? in_word(bits.x << spare_bits >> spare_bits)
                            : sign_extended(to_int(bits.x << spare_bits) >> spare_bits);
}

uint2 whole_to(uint2 words, int kind) {
  return kind == BOOLEAN ? truth((words.x | words.y) != 0u) : words;
}

Real real_from(uint2 bits, int kind, int size) {
#if USES_DOUBLE
  if (kind == FLOATING && size == 8) return as_double(bits);
#endif
  uint word = whole_from(bits, kind, size).x;
  return kind == BFLOAT     ? to_real(as_float(bits.x << 16))
         : kind == FLOATING ? to_real(size == 2 ? unpack_halves(bits.x).x : as_float(bits.x))
         : size == 8        ? real_of_words(bits, kind == SIGNED)
         : kind == SIGNED   ? to_real(to_int(word))
                            : to_real(word);
}

// Truncates, to the nearest integer that the type holds. NaN gives zero.
uint2 saturated(Real v, int kind, int size) {
  int digits = digits_of(kind, size);
  uint top = ~0u >> (-digits & 31);
  uint2 greatest = size == 8 ? make_uint2(~0u, top) : in_word(top);
  Real held = (kind == SIGNED ? !is_nan(v) : v > 0.0f) ? v : 0.0f;
  return held >= power_of_two(digits)                     ? greatest
         : kind == SIGNED && held < -power_of_two(digits) ? ~greatest
         : size == 8                                      ? words_of_real(held)
                     : in_word(kind == SIGNED ? to_uint(to_int(held)) : to_uint(held));
}

// A float that rounds to 16 bits as `v` itself would: if it is inexact, its last bit is set.
float sticky(Real v) {
  float near = to_float(v);
#if USES_DOUBLE
  if (near < v || near > v) return as_float((as_uint(near) - (fabs(near) > fabs(v))) | 1u);
#endif
  return near;
}

uint bfloat_of(float v) {
  uint bits = as_uint(v);
  return (is_nan(v) ? bits | 0x400000u : bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
}

uint2 real_to(Real v, int kind, int size) {
#if USES_DOUBLE
  if (kind == FLOATING && size == 8) return as_uint2(v);
#endif
  // A comparison may take a subnormal number for zero.
  return kind == BOOLEAN    ? truth(as_real_bits(v) << 1 != 0u)
         : kind == BFLOAT   ? in_word(bfloat_of(sticky(v)))
         : kind != FLOATING ? saturated(v, kind, size)
         : size == 2        ? in_word(pack_halves(make_float2(sticky(v), 0.0f)))
                            : in_word(as_uint(to_float(v)));
}

// More steps than lie between any two codes.
#define MAX_STEPS 131072.0f
// A scale below the inverse of this is multiplied by it, so that a remainder cannot underflow.
#define SCALE_LIFT as_float(0x5f800000u)  // 2^64

// Adding this rounds a smaller number to an integer, and leaves that in the low bits.
#define ROUNDER 12582912.0f  // 3 * 2^22
// More than the relative error of a product with a rough inverse.
#define ROUGHNESS 1e-6f

// A rough quotient finds the nearest tie, and the exact remainder tells the side of it.
int careful_steps(float v, float scale) {
  float lift = scale * SCALE_LIFT < 1.0f ? SCALE_LIFT : 1.0f;
  float a = is_nan(v) ? 0.0f : v * lift;
  float b = scale * lift;
  float below = floor(clamp(divided(a, b), -MAX_STEPS, MAX_STEPS));
  float tie = below + 0.5f;
  float shortfall = product_error(tie, b, a);
  float half_unit = as_float((as_uint(tie) & 0x7f800000u) - (24u << 23));
  bool rounds_up = fabs(shortfall) <= b * half_unit ? (to_int(below) & 1) != 0 : shortfall < 0.0f;
  return to_int(below) + (rounds_up ? 1 : 0);
}

// rint(v / scale) as if the division were correctly rounded, which a GPU's is not; NaN gives zero.
// Few quotients are so near a tie, or so large, as to need care.
int steps_in(float v, float scale) {
  float rough = v * (scale < SCALE_LIFT ? to_float(rough_inverse(scale)) : to_float(INFINITE));
  int steps = to_int(as_uint(rough + ROUNDER) - as_uint(ROUNDER));
  bool is_clear = fabs(rough - to_float(steps)) + fabs(rough) * ROUGHNESS < 0.5f;
  return is_clear ? steps : careful_steps(v, scale);
}

uint2 code_of(Real v, Real zero_point, Real scale, int kind, int size) {
  int greatest = (1 << digits_of(kind, size)) - 1;
  int code = steps_in(to_float(v), to_float(scale)) + to_int(zero_point);
  return in_word(to_uint(clamp(code, kind == SIGNED ? ~greatest : 0, greatest)));
}

Real value_of_code(Real code, Real zero_point, Real scale) { return (code - zero_point) * scale; }
