// Stores Results as the elements of y, whose type is Y_KIND and Y_BYTES. With Y_CODED they are
// codes, and the kernel's `codings` ends with their zero point and scale.

#define Y_IS_HALF (Y_KIND == FLOATING && Y_BYTES == 2)
#define Y_IS_INTEGER (Y_KIND == SIGNED || Y_KIND == UNSIGNED)
#define Y_DIGITS (8 * Y_BYTES - (Y_KIND == SIGNED ? 1 : 0))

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
  float below = floor(clamp(a / b, -MAX_STEPS, MAX_STEPS));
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

#if RESULT_IS_REAL && Y_IS_INTEGER
#if Y_BYTES == 8
#define Whole ulong
#define to_whole to_ulong
#define to_signed to_long
#define Y_GREATEST (~to_ulong(0) >> (64 - Y_DIGITS))
#else
#define Whole uint
#define to_whole to_uint
#define to_signed to_int
#define Y_GREATEST (0xffffffffu >> (32 - Y_DIGITS))
#endif

// Truncates, to the nearest integer that y's type holds. NaN gives zero.
Whole saturated(Real v) {
  Real limit = power_of_two(Y_DIGITS);
  if (v >= limit) return Y_GREATEST;
  if (Y_KIND == UNSIGNED) return to_whole(v > 0.0f ? v : 0.0f);
  return v < -limit ? ~Y_GREATEST : to_whole(to_signed(is_nan(v) ? 0.0f : v));
}
#endif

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

#if Y_BYTES == 8

uint2 encode(Result v, float4 codings) {
#if RESULT_IS_REAL && Y_IS_INTEGER
  return as_uint2(saturated(v));
#elif RESULT_IS_REAL || LANE_BYTES == 8
  return as_uint2(v);
#else
  return make_uint2(to_uint(v), LANE_KIND == SIGNED ? to_uint(v >> 31) : 0u);
#endif
}

#else

// The element is in the low bits, and the others may be anything.
uint encode(Result v, float4 codings) {
#if Y_KIND == BOOLEAN && RESULT_IS_REAL
  return as_real_bits(v) << 1 != 0u ? 1u : 0u;  // A comparison may take a subnormal for zero.
#elif Y_KIND == BOOLEAN
  return v != to_lane(0) ? 1u : 0u;
#elif Y_CODED && RESULT_IS_REAL
  const int greatest = (1 << Y_DIGITS) - 1;
  int code = steps_in(to_float(v), codings.w) + to_int(codings.z);
  return to_uint(clamp(code, Y_KIND == SIGNED ? ~greatest : 0, greatest));
#elif Y_CODED
  Lane zero = to_lane(codings.z);
  Lane greatest = to_lane(0xffffffffu >> (32 - Y_DIGITS));
  return to_uint(clamp(v, (Y_KIND == SIGNED ? ~greatest : 0) - zero, greatest - zero) + zero);
#elif !RESULT_IS_REAL
  return to_uint(v);
#elif Y_IS_INTEGER
  return saturated(v);
#elif Y_KIND == BFLOAT
  return bfloat_of(sticky(v));
#elif Y_IS_HALF
  return pack_halves(make_float2(sticky(v), 0.0f));
#else
  return as_uint(to_float(v));
#endif
}

uint4 encode4(Result4 v, float4 codings) {
  return make_uint4(encode(v.x, codings), encode(v.y, codings), encode(v.z, codings),
                    encode(v.w, codings));
}

#endif

#if Y_BYTES == 1
uint narrow(Result4 v, float4 codings) {
  uint4 bytes = encode4(v, codings) & 0xffu;
  return bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24;
}
#define store_one(buffer, i, v) store_byte(buffer, i, encode(v, codings))
#define store_four(buffer, i, v) store_word(buffer, i, narrow(v, codings))
#elif Y_BYTES == 2
uint2 narrow(Result4 v, float4 codings) {
#if Y_IS_HALF
  return make_uint2(pack_halves(make_float2(sticky(v.x), sticky(v.y))),
                    pack_halves(make_float2(sticky(v.z), sticky(v.w))));
#else
  uint4 shorts = encode4(v, codings) & 0xffffu;
  return make_uint2(shorts.x | shorts.y << 16, shorts.z | shorts.w << 16);
#endif
}
#define store_one(buffer, i, v) store_short(buffer, i, encode(v, codings))
#define store_four(buffer, i, v) store_pair(buffer, i, narrow(v, codings))
#elif Y_BYTES == 4
#define store_one(buffer, i, v) store_word(buffer, i, encode(v, codings))
#define store_four(buffer, i, v) store_quad(buffer, i, encode4(v, codings))
#else
uint4 encode2(Result a, Result b, float4 codings) {
  return make_uint4(encode(a, codings), encode(b, codings));
}
#define store_one(buffer, i, v) store_pair(buffer, i, encode(v, codings))
#define store_four(buffer, i, v)                                       \
  {                                                                    \
    Result4 four = v;                                                  \
    store_quad(buffer, 2 * (i), encode2(four.x, four.y, codings));     \
    store_quad(buffer, 2 * (i) + 1, encode2(four.z, four.w, codings)); \
  }
#endif

// `parts` is an array of a Result4 for each of the PARTS.
#define NARROW(parts, part) narrow(parts[part], codings)
#if CHUNK_ELEMENTS == 2
#define store_chunk(buffer, i, parts) store_quad(buffer, i, encode2(parts[0].x, parts[0].y, codings))
#elif PARTS == 1
#define store_chunk(buffer, i, parts) store_four(buffer, i, parts[0])
#elif Y_BYTES == 2
#define store_chunk(buffer, i, parts) \
  store_quad(buffer, i, make_uint4(NARROW(parts, 0), NARROW(parts, 1)))
#elif PARTS == 2
#define store_chunk(buffer, i, parts) \
  store_pair(buffer, i, make_uint2(NARROW(parts, 0), NARROW(parts, 1)))
#else
#define store_chunk(buffer, i, parts) \
  store_quad(buffer, i,               \
             make_uint4(NARROW(parts, 0), NARROW(parts, 1), NARROW(parts, 2), NARROW(parts, 3)))
#endif

// Indices are stored as int64 if `is_long`, and otherwise as int32.
#define store_index(buffer, is_long, i, v) \
  if (is_long) {                           \
    store_pair(buffer, i, words_of(v));    \
  } else {                                 \
    store_word(buffer, i, to_uint(v));     \
  }
#define store_indices(buffer, is_long, i, a, b, c, d)                                  \
  if (is_long) {                                                                       \
    store_quad(buffer, 2 * (i), make_uint4(words_of(a), words_of(b)));                 \
    store_quad(buffer, 2 * (i) + 1, make_uint4(words_of(c), words_of(d)));             \
  } else {                                                                             \
    store_quad(buffer, i, make_uint4(to_uint(a), to_uint(b), to_uint(c), to_uint(d))); \
  }
