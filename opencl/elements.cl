// The elements of a kernel's input and output, which X_HALF and Y_HALF say are float16 or float32.
//
// Loads give bits, for to_one and to_four to make floats of. A kernel does that only after all of
// its loads, since a conversion waits for its load. Twos and fours are aligned; `i` counts them.

float4 floats_of(uint4 words) {
  return make_float4(as_float(words.x), as_float(words.y), as_float(words.z), as_float(words.w));
}
uint4 bits_of(float4 v) {
  return make_uint4(as_uint(v.x), as_uint(v.y), as_uint(v.z), as_uint(v.w));
}
float4 widen(uint2 words) { return make_float4(unpack_halves(words.x), unpack_halves(words.y)); }
uint2 narrow(float4 v) { return make_uint2(pack_halves(v.xy), pack_halves(v.zw)); }

// A quad of 16 bytes, the widest access, holds PARTS fours of elements.
#if X_HALF
#define PARTS 2
#define Two uint
#define Four uint2
#define load_one load_short
#define load_two load_word
#define load_four load_pair
#define to_one(bits) unpack_halves(bits).x
#define to_two unpack_halves
#define to_four widen
#define first_two(four) (four).x
#define from_four narrow
float4 part_of(uint4 quad, int part) { return widen(part == 0 ? quad.xy : quad.zw); }
uint4 with_part(uint4 quad, int part, float4 v) {
  return part == 0 ? make_uint4(narrow(v), quad.zw) : make_uint4(quad.xy, narrow(v));
}
#else
#define PARTS 1
#define Two uint2
#define Four uint4
#define load_one load_word
#define load_two load_pair
#define load_four load_quad
#define to_one as_float
#define to_two(bits) make_float2(as_float(bits.x), as_float(bits.y))
#define to_four floats_of
#define first_two(four) (four).xy
#define from_four bits_of
#define part_of(quad, part) floats_of(quad)
#define with_part(quad, part, v) bits_of(v)
#endif
#define QUAD_ELEMENTS (4 * PARTS)

#if Y_HALF
#define store_one(buffer, i, v) store_short(buffer, i, pack_halves(make_float2(v, 0.0f)))
#define store_four(buffer, i, v) store_pair(buffer, i, narrow(v))
#else
#define store_one(buffer, i, v) store_word(buffer, i, as_uint(v))
#define store_four(buffer, i, v) store_quad(buffer, i, bits_of(v))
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
