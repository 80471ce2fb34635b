// Makes the tables that map.cl reads, from vectors of any float or index type. float64 is taken
// apart by its bits, so the device need not have it.

#define AFFINE 0   // From variances, gammas, means and betas.
#define FACTORS 1  // From sums of squares alone.

// The 8-byte types are last.
#define ABSENT 0
#define FLOAT16 1
#define FLOAT32 2
#define INT32 3
#define FLOAT64 4
#define INT64 5

#define load_any(buffer, type, i)                            \
  (type == ABSENT    ? make_uint2(0u)                        \
   : type == FLOAT16 ? make_uint2(load_short(buffer, i), 0u) \
   : type < FLOAT64  ? make_uint2(load_word(buffer, i), 0u)  \
                     : load_pair(buffer, i))

// `lost` is what rounding took from the mantissa.
STRUCT(Number, Scaled rounded; float lost;)

float from_int64(uint2 words) {
  bool is_negative = to_int(words.y) < 0;
  uint2 size = is_negative ? make_uint2(0u - words.x, ~words.y + (words.x == 0u ? 1u : 0u)) : words;
  return (to_float(size.y) * power_of_two(32) + to_float(size.x)) * (is_negative ? -1.0f : 1.0f);
}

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

Number decode(uint2 words, Index type, float absent) {
  if (type == FLOAT64) return from_float64(words);
  Number n;
  n.rounded = split(type == FLOAT16   ? unpack_halves(words.x).x
                    : type == FLOAT32 ? as_float(words.x)
                    : type == INT32   ? to_float(to_int(words.x))
                    : type == INT64   ? from_int64(words)
                                      : absent);
  n.lost = 0.0f;
  return n;
}

float float_of(Scaled s) { return scale_by(s.mantissa, s.exponent); }

// The root of a + b, or of the greater.
Scaled root_of_both(Scaled a, Scaled b, bool adds) {
  int exponent = a.mantissa == 0.0f   ? b.exponent
                 : b.mantissa == 0.0f ? a.exponent
                                      : max(a.exponent, b.exponent);
  Scaled s;
  s.exponent = exponent >> 1;
  float first = scale_by(a.mantissa, a.exponent - 2 * s.exponent);
  float second = scale_by(b.mantissa, b.exponent - 2 * s.exponent);
  s.mantissa = root(adds ? first + second : max_or_nan(first, second));
  return s;
}

#define NUMBER(buffer, type, absent) decode(load_any(buffer, type, i), type, absent)

// `types` are those of the four inputs.
KERNEL(INPUT0(squares) INPUT1(gammas) INPUT2(means) INPUT3(betas) OUTPUT0(table)
       VALUE(Index, columns) VALUE(int, job) VALUE(Index4, types)
       VALUE(float, epsilon_mantissa) VALUE(int, epsilon_exponent),
       NO_ARRAYS) {
  Index i = group_id() * GROUP + item_id();
  if (i >= columns) return;
  Scaled epsilon;
  epsilon.mantissa = epsilon_mantissa;
  epsilon.exponent = epsilon_exponent;
  Scaled size = root_of_both(NUMBER(squares, types.x, 0.0f).rounded, epsilon, job == AFFINE);
  Scaled gamma = NUMBER(gammas, types.y, 1.0f).rounded;
  float scale = scale_by(quotient(gamma.mantissa, size.mantissa), gamma.exponent - size.exponent);
  if (job == FACTORS) {
    store_word(table, i, as_uint(size.mantissa == 0.0f ? 0.0f : scale));  // Zeros stay zeros.
    return;
  }

  Number mean = NUMBER(means, types.z, 0.0f);
  float offset = float_of(NUMBER(betas, types.w, 0.0f).rounded);
  if (mean.lost != 0.0f) offset -= scale_by(mean.lost, mean.rounded.exponent) * scale;
  store_word(table, i, as_uint(float_of(mean.rounded)));
  store_word(table, columns + i, as_uint(scale));
  store_word(table, 2 * columns + i, as_uint(offset));
}
