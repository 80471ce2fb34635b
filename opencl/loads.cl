// Loads the elements of x, whose type is X_KIND and X_BYTES. With X_CODED they are codes, and the
// kernel's `codings` starts with their zero point and scale.
//
// Loads give bits, for to_one and to_four to make lanes of. A kernel does that only after all of
// its loads, since a conversion waits for its load. Twos and fours are aligned; `i` counts them.

#if X_BYTES == 8
#define One ulong
#define Ones ulong4
#define make_ones make_ulong4
#else
#define One uint
#define Ones uint4
#define make_ones make_uint4
#endif

// `spread` puts each element in the low bits of a One. `padded` makes a Four that starts with a
// Two, and `four_in` takes one from a quad whose elements are all alike.
#if X_BYTES == 1
#define Two uint
#define Four uint
#define load_one load_byte
#define load_two load_short
#define load_four load_word
#define spread(four) make_uint4(four, (four) >> 8, (four) >> 16, (four) >> 24)
#define padded(two) (two)
#define first_two(four) (four)
#define four_in(quad) (quad).x
#elif X_BYTES == 2
#define Two uint
#define Four uint2
#define load_one load_short
#define load_two load_word
#define load_four load_pair
#define spread(four) make_uint4((four).x, (four).x >> 16, (four).y, (four).y >> 16)
#define padded(two) make_uint2(two)
#define first_two(four) (four).x
#define four_in(quad) (quad).xy
#else
#define Four Ones
#define spread(four) (four)
#define padded(two) (two).xyxy
#define first_two(four) (four).xy
#if X_BYTES == 4
#define Two uint2
#define load_one load_word
#define load_two load_pair
#define load_four load_quad
#define four_in(quad) (quad)
#else
#define Two ulong2
#define load_one load_ulong
#define load_two load_ulong2
#define load_four load_ulong4
#define four_in(quad) make_ulong4(as_ulong((quad).xy))
#endif
#endif

// A Chunk, the most that is moved at once, has CHUNK_ELEMENTS in PARTS fours. Several fill no more
// than a quad, and a chunk of two uses half of one.
#define PARTS ((CHUNK_ELEMENTS + 3) / 4)
#if CHUNK_ELEMENTS == 2
#define Chunk Two
#define load_chunk load_two
#define four_at(chunk, part) padded(chunk)
#elif PARTS == 1
#define Chunk Four
#define load_chunk load_four
#define four_at(chunk, part) (chunk)
#elif X_BYTES == 2
#define Chunk uint4
#define load_chunk load_quad
#define four_at(chunk, part) (part == 0 ? (chunk).xy : (chunk).zw)
#elif PARTS == 2
#define Chunk uint2
#define load_chunk load_pair
#define four_at(chunk, part) (part == 0 ? (chunk).x : (chunk).y)
#else
#define Chunk uint4
#define load_chunk load_quad
#define four_at(chunk, part) \
  (part == 0 ? (chunk).x : part == 1 ? (chunk).y : part == 2 ? (chunk).z : (chunk).w)
#endif

#define X_IS_HALF (X_KIND == FLOATING && X_BYTES == 2)
#define X_SPARE_BITS (32 - 8 * X_BYTES)  // In a word.

// An integer Lane leaves the scale to be applied to its total.
Lane decode(One bits, float4 codings) {
#if X_IS_HALF
  Lane v = to_lane(unpack_halves(bits).x);
#elif X_KIND == BFLOAT
  Lane v = to_lane(as_float(bits << 16));
#elif X_KIND == FLOATING && X_BYTES == 4
  Lane v = to_lane(as_float(bits));
#elif X_KIND == FLOATING
  Lane v = as_double(bits);
#elif X_KIND == BOOLEAN
  Lane v = to_lane((bits & 0xffu) != 0u ? 1 : 0);
#elif X_BYTES == 8
  Lane v = X_KIND == SIGNED ? to_lane(to_long(bits)) : to_lane(bits);
#elif X_KIND == SIGNED
  Lane v = to_lane(to_int(bits << X_SPARE_BITS) >> X_SPARE_BITS);
#else
  Lane v = to_lane(bits << X_SPARE_BITS >> X_SPARE_BITS);
#endif
#if X_CODED && LANE_IS_REAL
  v = (v - codings.x) * codings.y;
#elif X_CODED
  v -= to_lane(to_int(codings.x));
#endif
  return v;
}

Lane4 decode4(Four four, float4 codings) {
#if X_IS_HALF
  float4 v = make_float4(unpack_halves(four.x), unpack_halves(four.y));
  return make_lane4(to_lane(v.x), to_lane(v.y), to_lane(v.z), to_lane(v.w));
#else
  Ones v = spread(four);
  return make_lane4(decode(v.x, codings), decode(v.y, codings), decode(v.z, codings),
                    decode(v.w, codings));
#endif
}

#define to_one(bits) decode(bits, codings)
#define to_four(four) decode4(four, codings)
#define part_of(chunk, part) to_four(four_at(chunk, part))
