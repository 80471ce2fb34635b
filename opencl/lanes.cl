// The types that a kernel computes in. Elements are loaded as a Lane, which is a Real or an integer
// of 4 or 8 bytes. What is stored is a Result: a Real if RESULT_IS_REAL, and otherwise a Lane.
// With HAS_WIDE_TOTALS, Lanes of 4 bytes add up in two words, and a Result of 8 bytes is those.

#define LANE_IS_REAL (LANE_KIND == FLOATING)

// The bits of a Lane, as they are in tables and partial results.
#if LANE_BYTES == 4
#define Bits uint
#define Bits4 uint4
#define to_bits to_uint
#define make_bits4 make_uint4
#define load_bits load_word
#define load_bits4 load_quad
#define store_bits store_word
#define store_bits4 store_quad
#else
#define Bits ulong
#define Bits4 ulong4
#define to_bits to_ulong
#define make_bits4 make_ulong4
#define load_bits load_ulong
#define load_bits4 load_ulong4
#define store_bits store_ulong
#define store_bits4 store_ulong4
#endif

#if LANE_IS_REAL
#define Lane Real
#define Lane4 Real4
#define to_lane to_real
#define make_lane4 make_real4
#elif LANE_KIND == UNSIGNED
#define Lane Bits
#define Lane4 Bits4
#define to_lane to_bits
#define make_lane4 make_bits4
#elif LANE_BYTES == 4
#define Lane int
#define Lane4 int4
#define to_lane to_int
#define make_lane4 make_int4
#else
#define Lane long
#define Lane4 long4
#define to_lane to_long
#define make_lane4 make_long4
#endif

#if LANE_IS_REAL
#define as_lane as_real
#define as_bits as_real_bits
#define lane_is_nan is_nan
#define lesser min_or_nan
#define greater max_or_nan
#else
#define as_lane to_lane
#define as_bits to_bits
#define lane_is_nan(v) false
#define lesser min
#define greater max
#endif

#if RESULT_IS_REAL
#define Result Real
#elif HAS_WIDE_TOTALS && Y_BYTES == 8
#define Result uint2
#else
#define Result Lane
#endif

Lane lane(Lane4 v, int i) { return i == 0 ? v.x : i == 1 ? v.y : i == 2 ? v.z : v.w; }

Lane4 lanes_of(Bits4 v) {
  return make_lane4(as_lane(v.x), as_lane(v.y), as_lane(v.z), as_lane(v.w));
}
Bits4 bits_of(Lane4 v) {
  return make_bits4(as_bits(v.x), as_bits(v.y), as_bits(v.z), as_bits(v.w));
}

#if LANE_KIND == SIGNED
// To the nearest, with ties to even. The mean of nothing is zero.
Lane rounded_quotient(Lane total, Lane count) {
  Lane size = total < 0 ? -total : total;
  Lane whole = size / (count > 0 ? count : 1);
  Lane rest = size - whole * count;
  if (rest + (whole & 1) > count - rest) ++whole;
  return total < 0 ? -whole : whole;
}

#if HAS_WIDE_TOTALS
// The same, for a mean of codes. What an even guess leaves fits a word, and has the same ties.
int rounded_quotient_of_words(uint2 total, int count) {
  int guess = 2 * to_int(rint(real_of_words(total, true) / to_real(2 * max(count, 1))));
  return guess + rounded_quotient(to_int(total.x - to_uint(guess) * to_uint(count)), count);
}
#endif
#endif
