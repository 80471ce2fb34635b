// Makes the tables that map.cl reads, from two vectors of any float or index type. float64 is
// taken apart by its bits, so the device need not have it.

#define SCALES 0   // From variances and gammas: the middle row of an affine table.
#define OFFSETS 1  // From means and betas, once the scales are there: the other two rows.
#define FACTORS 2  // From sums of squares.

// The 8-byte types are last.
#define ABSENT 0
#define FLOAT16 1
#define FLOAT32 2
#define INT32 3
#define FLOAT64 4
#define INT64 5

#define load_any(buffer, type, i)                              \
  (type == ABSENT    ? make_uint2(0u)                          \
   : type == FLOAT16 ? make_uint2(load_short(buffer, i), 0u)   \
   : type < FLOAT64  ? make_uint2(load_word(buffer, i), 0u)    \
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

Number decode(uint2 words, int type, float absent) {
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

KERNEL(INPUT0(firsts) INPUT1(seconds) OUTPUT0(table)
       VALUE(Index, columns) VALUE(int, job) VALUE(int, first_type) VALUE(int, second_type)
       VALUE(float, epsilon_mantissa) VALUE(int, epsilon_exponent),
       NO_ARRAYS) {
  Index i = group_id() * GROUP + item_id();
  if (i >= columns) return;
  Number first = decode(load_any(firsts, first_type, i), first_type, 0.0f);
  Number second =
      decode(load_any(seconds, second_type, i), second_type, job == OFFSETS ? 0.0f : 1.0f);

  if (job == OFFSETS) {
    float offset = float_of(second.rounded);
    if (first.lost != 0.0f) {
      float scale = as_float(load_word(table, columns + i));
      offset -= scale_by(first.lost, first.rounded.exponent) * scale;
    }
    store_word(table, i, as_uint(float_of(first.rounded)));
    store_word(table, 2 * columns + i, as_uint(offset));
    return;
  }
  Scaled epsilon;
  epsilon.mantissa = epsilon_mantissa;
  epsilon.exponent = epsilon_exponent;
  Scaled size = root_of_both(first.rounded, epsilon, job == SCALES);
  float ratio = scale_by(quotient(second.rounded.mantissa, size.mantissa),
                         second.rounded.exponent - size.exponent);
  if (job == FACTORS && size.mantissa == 0.0f) ratio = 0.0f;  // A zero vector stays zero.
  store_word(table, job == SCALES ? columns + i : i, as_uint(ratio));
}
