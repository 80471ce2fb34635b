// Makes the tables that map.cl reads, from vectors of any type. For a table of floats, 64-bit
// numbers are taken apart by their bits, so the device need not have them.

#define AFFINE 0   // From variances, gammas, means and betas.
#define FACTORS 1  // From sums of squares alone.

// A device that cannot bind all five buffers takes two launches, each with one of these.
#define SCALES 1
#define OFFSETS 2

#define load_any(buffer, size, i) (size == 0 ? make_uint2(0u) : load_element(buffer, size, i))

// `lost` is what rounding took from the mantissa.
STRUCT(Number, Scaled rounded; Real lost;)

Number number_of(Real v) {
  Number n;
  n.rounded = split(v);
  n.lost = 0.0f;
  return n;
}

#if USES_DOUBLE
Number from_float64(uint2 words) { return number_of(as_double(words)); }
#else
Number from_float64(uint2 words) {
  int field = to_int((words.y >> 20) & 0x7ffu);
  uint sign_bit = words.y & 0x80000000u;
  uint top = (words.y & 0xfffffu) << 3 | words.x >> 29;
  uint bottom = words.x & 0x1fffffffu;
  uint carry = bottom >> 28;
  Number n;
  n.rounded.mantissa = as_float(sign_bit | (0x3f800000u + top + carry));
  n.rounded.exponent = field - 1023;
  n.lost = to_float(to_int(bottom - (carry << 29))) * power_of_two(-52);
  if (sign_bit != 0u) n.lost = -n.lost;
  if (field == 0 || field == 0x7ff) {
    uint special = (top | bottom) == 0u ? 0x7f800000u : 0x7fc00000u;
    n.rounded = split(as_float(sign_bit | (field == 0 ? 0u : special)));
    n.lost = 0.0f;
  }
  return n;
}
#endif

Real from_integer(uint2 words, int kind, int size) {
  return real_of_words(whole_from(words, kind, size), kind == SIGNED);
}

Number decode(uint2 words, Index kind, Index size, Real absent) {
  if (kind == FLOATING && size == 8) return from_float64(words);
  return number_of(kind == ABSENT     ? absent
                   : kind == BFLOAT   ? as_float(words.x << 16)
                   : kind != FLOATING ? from_integer(words, to_int(kind), to_int(size))
                   : size == 2        ? unpack_halves(words.x).x
                                      : as_float(words.x));
}

Real real_of(Scaled s) { return scale_by(s.mantissa, s.exponent); }

// The root of a + b, or of the greater.
Scaled root_of_both(Scaled a, Scaled b, bool adds) {
  int exponent = a.mantissa == 0.0f   ? b.exponent
                 : b.mantissa == 0.0f ? a.exponent
                                      : max(a.exponent, b.exponent);
  Scaled s;
  s.exponent = exponent >> 1;
  Real first = scale_by(a.mantissa, a.exponent - 2 * s.exponent);
  Real second = scale_by(b.mantissa, b.exponent - 2 * s.exponent);
  s.mantissa = root(adds ? first + second : max_or_nan(first, second));
  return s;
}

#define NUMBER(buffer, kind, size, absent) decode(load_any(buffer, size, i), kind, size, absent)

// `kinds` and `sizes` give the types of the four inputs.
KERNEL(INPUT(squares) INPUT(gammas) INPUT(means) INPUT(betas) OUTPUT(table)
       VALUE(Index, columns) VALUE(int, job) VALUE(Index4, kinds) VALUE(Index4, sizes)
       VALUE(Real, epsilon_mantissa) VALUE(int, epsilon_exponent),
       NO_ARRAYS) {
  Index i = group_id() * GROUP + item_id();
  if (i >= columns) return;
#if MAKES & SCALES
  Scaled epsilon;
  epsilon.mantissa = epsilon_mantissa;
  epsilon.exponent = epsilon_exponent;
  Scaled square = NUMBER(squares, kinds.x, sizes.x, 0.0f).rounded;
  Scaled size = root_of_both(square, epsilon, job == AFFINE);
  Scaled gamma = NUMBER(gammas, kinds.y, sizes.y, 1.0f).rounded;
  Real scale = scale_by(quotient(gamma.mantissa, size.mantissa), gamma.exponent - size.exponent);
  if (job == FACTORS) {
    store_bits(table, i, as_bits(size.mantissa == 0.0f ? 0.0f : scale));  // Zeros stay zeros.
    return;
  }
  store_bits(table, columns + i, as_bits(scale));
#else
  Real scale = as_lane(load_bits(table, columns + i));
#endif

#if MAKES & OFFSETS
  Number mean = NUMBER(means, kinds.z, sizes.z, 0.0f);
  Real offset = real_of(NUMBER(betas, kinds.w, sizes.w, 0.0f).rounded);
  if (mean.lost != 0.0f) offset -= scale_by(mean.lost, mean.rounded.exponent) * scale;
  store_bits(table, i, as_bits(real_of(mean.rounded)));
  store_bits(table, 2 * columns + i, as_bits(offset));
#endif
}
