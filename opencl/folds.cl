// What reductions, normalizers and windows compute. FOLD chooses a State, which sums up elements:
//
//   nothing()             of no elements
//   leaf(v, position)     of one
//   merge(a, b)           of two sets
//   then(a, b)            the same, but quicker, where b's elements are few and come after a's
//   fold4(v, position, gap)  of four elements
//   moved(s, scale, shift)   with its positions changed
//   finish(s, divisor, takes_root)
//
// A State that is not a Lane is kept in memory as four. The last three folds need real lanes.
// IS_MODEST says that x's range is no wider than float16's or uint16's, so less can overflow.

#define SUM 0
#define SUM_SQUARES 1
#define MIN 2
#define MAX 3
#define ARG_MIN 4
#define ARG_MAX 5
#define PRODUCT 6
#define DEVIATIONS 7
#define NORM 8
#define EXPONENTIALS 9

#define IS_ARG (FOLD == ARG_MIN || FOLD == ARG_MAX)

// The ends of x's type.
#if LANE_IS_REAL
#define GREATEST INFINITE
#define LEAST (-INFINITE)
#else
#define X_DIGITS (X_KIND == BOOLEAN ? 1 : 8 * X_BYTES - (X_KIND == SIGNED ? 1 : 0))
#define GREATEST to_lane(~to_bits(0) >> (8 * LANE_BYTES - X_DIGITS))
#define LEAST (X_KIND == SIGNED ? ~GREATEST : to_lane(0))
#endif
// An element that changes nothing.
#define NEUTRAL                                \
  (FOLD == MIN || FOLD == ARG_MIN   ? GREATEST \
   : FOLD == MAX || FOLD == ARG_MAX ? LEAST    \
                                    : to_lane(FOLD == PRODUCT ? 1 : 0))

// A mean that stays an integer is exact, so its divisor is an integer too.
#define ROUNDS (Y_CODED != 0 && RESULT_IS_REAL == 0)
#if ROUNDS
#define Count Lane
#define to_count to_lane
#else
#define Count Real
#define to_count to_real
#endif

// Squares span twice the range of a Real. Scaled by this power of two one way or the other, those
// that matter fit, with room for their sum. Modest squares always fit.
#define FLOAT_RESCALE 88
#define RESCALE (FLOAT_RESCALE * RANGE)
Real scaled_down(Real v) { return as_written(v * power_of_two(-RESCALE)); }
Real scaled_up(Real v) { return as_written(v * power_of_two(RESCALE)); }
// In a smaller sum, squares may have underflowed.
#define FAINT power_of_two(-80 * RANGE)

Real mean_of(Real total, Real divisor, bool takes_root) {
  // Rounding to float16 hides what the care of `quotient` and `root` would mend.
  Real mean = Y_IS_HALF ? total * rough_inverse(divisor) : quotient(total, divisor);
  return !takes_root ? mean : Y_IS_HALF ? sqrt(mean) : root(mean);
}

#if HAS_WIDE_TOTALS

#define State uint2
State widened(Lane v) { return whole_from(in_word(to_uint(v)), LANE_KIND, LANE_BYTES); }
State nothing() { return widened(NEUTRAL); }
State leaf(Lane v, Index position) {
  return FOLD == SUM_SQUARES ? multiply_words(widened(v), widened(v)) : widened(v);
}
State merge(State a, State b) { return FOLD == PRODUCT ? multiply_words(a, b) : add_words(a, b); }
Result finish(State s, Count divisor, bool takes_root) {
#if ROUNDS
  return rounded_quotient_of_words(s, divisor);
#elif RESULT_IS_REAL
  return mean_of(real_of_words(s, true), divisor, takes_root);
#else
  return s;
#endif
}
#define pack_state(s) make_bits4(s, 0u, 0u)
#define unpack_state(bits) (bits).xy

#elif FOLD <= MAX || (FOLD == NORM && IS_MODEST) || (FOLD == PRODUCT && !LANE_IS_REAL)

#define State Lane
#define STATE_IS_LANE
State nothing() { return NEUTRAL; }
State leaf(Lane v, Index position) { return FOLD == SUM_SQUARES || FOLD == NORM ? v * v : v; }
State merge(State a, State b) {
  return FOLD == MIN ? lesser(a, b) : FOLD == MAX ? greater(a, b) : FOLD == PRODUCT ? a * b : a + b;
}
Result finish(State s, Count divisor, bool takes_root) {
#if ROUNDS
  return rounded_quotient(s, divisor);
#elif RESULT_IS_REAL && FOLD != MIN && FOLD != MAX
  return mean_of(to_real(s), divisor, takes_root);
#else
  return s;
#endif
}

#elif FOLD == NORM

// Sums of squares: as they are, scaled down, and scaled up.
#define State Real4
State nothing() { return make_real4(0.0f); }
State leaf(Real v, Index position) {
  Real lowered = scaled_down(v), raised = scaled_up(v);
  return make_real4(v * v, lowered * lowered, raised * raised, 0.0f);
}
State merge(State a, State b) { return make_real4(a.x + b.x, a.y + b.y, a.z + b.z, 0.0f); }
#define pack_state(s) bits_of(s)
#define unpack_state(bits) lanes_of(bits)

#elif FOLD == EXPONENTIALS

// The sum of e^(v - top). `top` is never -infinity, whose own term would be NaN and not zero.
STRUCT(State, Real top; Real total;)
#define LOWEST (-as_real(field_bits(TOP_FIELD) - 1u))

State state_of(Real top, Real total) {
  State s;
  s.top = top;
  s.total = total;
  return s;
}
State nothing() { return state_of(LOWEST, 0.0f); }
State leaf(Real v, Index position) {
  Real top = max_or_nan(v, LOWEST);
  return state_of(top, 1.0f + max_or_nan(v - top, -1.0f));
}
State merge(State a, State b) {
  Real fade = rough_exp(-fabs(a.top - b.top));
  return a.top > b.top ? state_of(a.top, a.total + b.total * fade)
                       : state_of(b.top, b.total + a.total * fade);
}
Bits4 pack_state(State s) { return bits_of(make_real4(s.top, s.total, 0.0f, 0.0f)); }
State unpack_state(Bits4 bits) { return state_of(as_lane(bits.x), as_lane(bits.y)); }

#elif IS_ARG

STRUCT(State, Lane value; Index position;)

State leaf(Lane v, Index position) {
  State s;
  s.value = v;
  s.position = position;
  return s;
}
// It wins only if every element is neutral, and then the first one is the answer.
State nothing() { return leaf(NEUTRAL, 0); }
bool beats(Lane v, Lane best) {
  return ((FOLD == ARG_MAX ? v > best : v < best) || lane_is_nan(v)) && !lane_is_nan(best);
}
State then(State a, State b) {
  bool takes_b = beats(b.value, a.value);
  return leaf(takes_b ? b.value : a.value, takes_b ? b.position : a.position);
}
State merge(State a, State b) {
  bool takes_b = b.position < a.position ? !beats(a.value, b.value) : beats(b.value, a.value);
  return leaf(takes_b ? b.value : a.value, takes_b ? b.position : a.position);
}
State moved(State s, Index scale, Index shift) { return leaf(s.value, s.position * scale + shift); }
Lane finish(State s, Count divisor, bool takes_root) { return s.value; }
Bits4 pack_state(State s) {
  uint2 words = words_of(s.position);
  return make_bits4(to_bits(words.x), to_bits(words.y), as_bits(s.value), to_bits(0));
}
State unpack_state(Bits4 bits) {
  return leaf(as_lane(bits.z), index_of(make_uint2(to_uint(bits.x), to_uint(bits.y))));
}

#elif FOLD == PRODUCT

// The exponent is kept apart, so nothing overflows on the way. It saturates well before it wraps.
// A mantissa is taken apart again only once it has strayed by 2^STRAY. Short of that, its product
// with another, or with any four modest factors, is a normal number.
//
// Products of factors near one round down more often than up, so `lost` adds up the relative
// errors. No modest factor is near enough to need that.
STRUCT(State, Real mantissa; int exponent; Real lost;)
#define MAX_EXPONENT 1000000000
#define STRAY ((IS_MODEST != 0 ? 30 : 60) * RANGE)

State state_of(Real mantissa, int exponent, Real lost) {
  State s;
  s.mantissa = mantissa;
  s.exponent = exponent;
  s.lost = IS_MODEST != 0 ? 0.0f : lost;
  return s;
}
State settled(Real v, int exponent, Real lost) {
  if (!(fabs(v) < power_of_two(-STRAY) || fabs(v) > power_of_two(STRAY))) {
    return state_of(v, exponent, lost);
  }
  Scaled parts = split(v);
  return state_of(parts.mantissa, exponent + parts.exponent, lost);
}
State nothing() { return state_of(1.0f, 0, 0.0f); }
State leaf(Real v, Index position) {
  return IS_MODEST != 0 ? state_of(v, 0, 0.0f) : settled(v, 0, 0.0f);
}
State then(State a, State b) {
  Real product = a.mantissa * b.mantissa;
  Real lost = product_error(a.mantissa, b.mantissa, product) * rough_inverse(product);
  return settled(product, a.exponent + b.exponent, a.lost + b.lost + lost);
}
State merge(State a, State b) {
  State s = then(a, b);
  s.exponent = clamp(s.exponent, -MAX_EXPONENT, MAX_EXPONENT);
  return s;
}
Real finish(State s, Real divisor, bool takes_root) {
  Real series = s.lost + s.lost * s.lost * (0.5f + s.lost * (1.0f / 6.0f));
  Real gain = fabs(s.lost) < 0.03f ? series : exp(s.lost) - 1.0f;
  // At zero and infinity there is nothing to mend, and `lost` may be NaN.
  bool mends = fabs(s.lost) > 0.0f && fabs(s.mantissa) > 0.0f && fabs(s.mantissa) < INFINITE;
  return scale_by(mends ? s.mantissa + s.mantissa * gain : s.mantissa, s.exponent);
}
Bits4 pack_state(State s) {
  return make_bits4(as_bits(s.mantissa), to_bits(s.exponent), as_bits(s.lost), to_bits(0));
}
State unpack_state(Bits4 bits) {
  return state_of(as_lane(bits.x), to_int(bits.y), as_lane(bits.z));
}

#elif FOLD == DEVIATIONS

// The mean is measured from one of the elements, so that a large mean costs no accuracy. `spare`
// holds the squares scaled down, in case they overflow, or scaled up if they are faint. That
// care slows floats, so they have it only with MINDS_FAINT.
STRUCT(State, Real count; Real pivot; Real mean; Real squares; Real spare;)

bool is_faint(Real squares) { return MINDS_FAINT != 0 && squares < FAINT; }

State state_of(Real count, Real pivot, Real mean, Real squares, Real spare) {
  State s;
  s.count = count;
  s.pivot = pivot;
  s.mean = mean;
  s.squares = squares;
  s.spare = IS_MODEST != 0 && USES_DOUBLE == 0 ? 0.0f : spare;
  return s;
}
State nothing() { return state_of(0.0f, 0.0f, 0.0f, 0.0f, 0.0f); }
// Adding a negative zero is no operation at all, so compilers drop it.
State leaf(Real v, Index position) {
  return state_of(1.0f, v * (1.0f / HEADROOM), -0.0f, -0.0f, -0.0f);
}
// By the rule of Chan, Golub and LeVeque.
State merge(State a, State b) {
  Real count = a.count + b.count;
  Real share = b.count * rough_inverse(max(count, to_real(1)));
  Real pivot = a.count > 0.0f ? a.pivot : b.pivot;
  Real gap = as_written(b.pivot - pivot) + (b.mean - a.mean);
  Real small_gap = scaled_down(gap);
  Real weight = a.count * share;
  Real mean = a.mean + gap * share;
  Real squares = a.squares + b.squares + gap * weight * gap;
  if (is_faint(squares)) {
    Real large_gap = weight > 0.0f ? scaled_up(gap) : 0.0f;
    Real raised = a.spare + b.spare + large_gap * weight * large_gap;
    return state_of(count, pivot, mean, squares, raised);
  }
  Real spare = (is_faint(a.squares) ? 0.0f : a.spare) + (is_faint(b.squares) ? 0.0f : b.spare);
  return state_of(count, pivot, mean, squares, spare + small_gap * weight * small_gap);
}
Real finish(State s, Real divisor, bool takes_root) {
  bool takes_spare = s.squares == INFINITE || is_faint(s.squares);
  Real unit = HEADROOM * power_of_two(is_faint(s.squares) ? -RESCALE : RESCALE);
  if (!takes_spare) unit = HEADROOM;
  Real spread = mean_of(takes_spare ? s.spare : s.squares, divisor, takes_root) * unit;
  // An infinite element leaves the mean infinite or NaN, and the spread undefined.
  return (takes_root ? spread : as_written(spread) * unit) + as_written(0.0f) * s.mean;
}
// A negative sum stands for the spare one, and so does a negative count if it is scaled up.
Bits4 pack_state(State s) {
  if (is_faint(s.squares)) return bits_of(make_real4(-s.count, s.pivot, s.mean, s.spare));
  Real squares = s.squares == INFINITE ? -s.spare : s.squares;
  return bits_of(make_real4(s.count, s.pivot, s.mean, squares));
}
State unpack_state(Bits4 bits) {
  Real4 v = lanes_of(bits);
  Real lowered = scaled_down(scaled_down(v.w));
  if (MINDS_FAINT != 0 && v.x < 0.0f) return state_of(-v.x, v.y, v.z, lowered, v.w);
  return state_of(v.x, v.y, v.z, v.w < 0.0f ? INFINITE : v.w, v.w < 0.0f ? -v.w : lowered);
}

#endif

#if !IS_ARG && !(FOLD == PRODUCT && LANE_IS_REAL)
#define then(a, b) merge(a, b)
#endif
#if !IS_ARG
#define moved(s, scale, shift) (s)
#endif

// What is stored for a State, in a kernel that has `takes_root` and `codings`.
#if X_CODED && RESULT_IS_REAL && !LANE_IS_REAL
#define result_of(s, divisor)                        \
  (finish(s, divisor, takes_root != 0) * codings.y * \
   (FOLD == SUM_SQUARES && takes_root == 0 ? codings.y : 1.0f))
#else
#define result_of(s, divisor) finish(s, divisor, takes_root != 0)
#endif

#ifdef STATE_IS_LANE
#define load_state(buffer, i) as_lane(load_bits(buffer, i))
#define store_state(buffer, i, s) store_bits(buffer, i, as_bits(s))
#else
#define load_state(buffer, i) unpack_state(load_bits4(buffer, i))
#define store_state(buffer, i, s) store_bits4(buffer, i, pack_state(s))
#endif

State fold4(Lane4 v, Index position, Index gap) {
#if HAS_WIDE_TOTALS
  // Four small terms fit a Lane.
  if (FOLD == SUM && X_BYTES <= 2) return widened(v.x + v.y + v.z + v.w);
  if (FOLD == SUM_SQUARES && X_BYTES == 1) {
    return widened(v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w);
  }
#elif FOLD == PRODUCT && LANE_IS_REAL
  // Most factors are far from the ends of the range, and need no taking apart.
  Real2 pairs = v.xy * v.zw;
  Real smaller = min(fabs(pairs.x), fabs(pairs.y));
  Real larger = max(fabs(pairs.x), fabs(pairs.y));
  Real product = pairs.x * pairs.y;
  Real error = product_error(pairs.x, pairs.y, product) +
                product_error(v.x, v.z, pairs.x) * pairs.y +
                product_error(v.y, v.w, pairs.y) * pairs.x;
  State s = state_of(product, 0, error * rough_inverse(product));
  if (IS_MODEST != 0) return s;
  if (smaller > power_of_two(-STRAY / 2) && larger < power_of_two(STRAY / 2)) return s;
#elif FOLD == DEVIATIONS
  // Of only four, sums around the first lose little. Squares this small are nothing to `spare`.
  Real pivot = v.x * (1.0f / HEADROOM);
  Real4 gaps = v * (1.0f / HEADROOM) - make_real4(pivot);
  Real sum = gaps.y + gaps.z + gaps.w;
  Real squares = gaps.y * gaps.y + gaps.z * gaps.z + gaps.w * gaps.w;
  if (squares < power_of_two(60 * RANGE) && !is_faint(squares - 0.25f * sum * sum)) {
    // Underflow could leave the difference negative, which pack_state gives another meaning.
    return state_of(4.0f, pivot, 0.25f * sum, max(squares - 0.25f * sum * sum, to_real(0)), -0.0f);
  }
#elif FOLD == EXPONENTIALS
  Real top = max_or_nan(max_or_nan(max_or_nan(v.x, v.y), max_or_nan(v.z, v.w)), LOWEST);
  Real4 gaps = v - make_real4(top);
  Real total = rough_exp(gaps.x) + rough_exp(gaps.y) + rough_exp(gaps.z) + rough_exp(gaps.w);
  return state_of(top, total);
#endif
  return then(then(leaf(v.x, position), leaf(v.y, position + gap)),
              then(leaf(v.z, position + 2 * gap), leaf(v.w, position + 3 * gap)));
}
