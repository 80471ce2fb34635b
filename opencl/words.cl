// 64-bit integers as two words, the low one first, which any device can compute with.

uint2 in_word(uint word) { return make_uint2(word, 0u); }
uint2 sign_extended(int v) { return make_uint2(to_uint(v), to_uint(v >> 31)); }

// These wrap, and so serve signed numbers too.
uint2 add_words(uint2 a, uint2 b) {
  uint low = a.x + b.x;
  return make_uint2(low, a.y + b.y + (low < a.x ? 1u : 0u));
}
uint2 subtract_words(uint2 a, uint2 b) {
  return make_uint2(a.x - b.x, a.y - b.y - (a.x < b.x ? 1u : 0u));
}
uint2 multiply_words(uint2 a, uint2 b) {
  return make_uint2(a.x * b.x, high_word(a.x, b.x) + a.x * b.y + a.y * b.x);
}

// Negative, zero or positive, as a is less than b, equal or greater.
int compare_words(uint2 a, uint2 b, bool is_signed) {
  uint flip = is_signed ? 0x80000000u : 0u;
  if (a.y != b.y) return (a.y ^ flip) < (b.y ^ flip) ? -1 : 1;
  return a.x < b.x ? -1 : a.x > b.x ? 1 : 0;
}

// Rounds once.
Real real_of_words(uint2 words, bool is_signed) {
  bool is_negative = is_signed && to_int(words.y) < 0;
  if (is_negative) words = subtract_words(in_word(0u), words);
#if USES_DOUBLE
  Real size = to_real(words.y) * power_of_two(32) + to_real(words.x);
#else
  // The top 32 bits, whose last stands for all that is below it.
  int shift = bit_length(words.y);
  uint below = shift == 0 ? 0u : words.x << (32 - shift);
  uint top = shift == 0 ? words.x : words.y << (32 - shift) | words.x >> 1 >> (shift - 1);
  Real size = to_real(top | (below != 0u ? 1u : 0u)) * power_of_two(shift);
#endif
  return is_negative ? -size : size;
}

// Truncates a number that is in range.
uint2 words_of_real(Real v) {
  Real high = floor(fabs(v) * power_of_two(-32));
  uint2 size = make_uint2(to_uint(fabs(v) - high * power_of_two(32)), to_uint(high));
  return v < 0.0f ? subtract_words(in_word(0u), size) : size;
}
