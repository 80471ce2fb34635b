// What reductions and windows compute. FOLD chooses a State, which sums up a set of elements:
//
//   nothing()             of no elements
//   leaf(v, position)     of one
//   merge(a, b)           of two sets
//   then(a, b)            the same, but quicker, where b's elements are few and come after a's
//   fold4(v, position, gap)  of four elements
//   moved(s, scale, shift)   with its positions changed
//   finish(s, divisor, takes_root)
//
// A State that is not a float is kept in memory as a quad.

#define SUM 0
#define SUM_SQUARES 1
#define MIN 2
#define MAX 3
#define ARG_MIN 4
#define ARG_MAX 5
#define PRODUCT 6
#define DEVIATIONS 7
#define NORM 8

#define IS_ARG (FOLD == ARG_MIN || FOLD == ARG_MAX)
// An element that changes nothing, for the folds of windows.
#define NEUTRAL                                 \
  (FOLD == MIN || FOLD == ARG_MIN   ? INFINITE  \
   : FOLD == MAX || FOLD == ARG_MAX ? -INFINITE \
                                    : 0.0f)

// Squares of float32 span twice its range. Scaled by this power of two one way or the other, those
// that matter fit, with room for their sum. The squares of float16 always fit.
#define RESCALE 88

float mean_of(float total, float divisor, bool takes_root) {
  // Rounding to float16 hides what the care of `quotient` and `root` would mend.
  float mean = Y_HALF != 0 ? total * rough_inverse(divisor) : quotient(total, divisor);
  return !takes_root ? mean : Y_HALF != 0 ? sqrt(mean) : root(mean);
}

#if FOLD <= MAX || (FOLD == NORM && X_HALF)

#define State float
#define STATE_IS_FLOAT
State nothing() { return NEUTRAL; }
State leaf(float v, Index position) { return FOLD == SUM_SQUARES || FOLD == NORM ? v * v : v; }
State merge(State a, State b) {
  return FOLD == MIN ? min_or_nan(a, b) : FOLD == MAX ? max_or_nan(a, b) : a + b;
}
float finish(State s, float divisor, bool takes_root) {
  return FOLD == MIN || FOLD == MAX ? s : mean_of(s, divisor, takes_root);
}

#elif FOLD == NORM

// Sums of squares: as they are, scaled down, and scaled up.
#define State float4
State nothing() { return make_float4(0.0f); }
State leaf(float v, Index position) {
  float4 scaled = v * make_float4(1.0f, power_of_two(-RESCALE), power_of_two(RESCALE), 0.0f);
  return make_float4(scaled.x * scaled.x, scaled.y * scaled.y, scaled.z * scaled.z, 0.0f);
}
State merge(State a, State b) { return make_float4(a.x + b.x, a.y + b.y, a.z + b.z, 0.0f); }
#define pack_state(s) bits_of(s)
#define unpack_state(quad) floats_of(quad)

#elif IS_ARG

STRUCT(State, float value; Index position;)

State leaf(float v, Index position) {
  State s;
  s.value = v;
  s.position = position;
  return s;
}
// It wins only if every element is neutral, and then the first one is the answer.
State nothing() { return leaf(NEUTRAL, 0); }
bool beats(float v, float best) {
  return ((FOLD == ARG_MAX ? v > best : v < best) || is_nan(v)) && !is_nan(best);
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
float finish(State s, float divisor, bool takes_root) { return s.value; }
uint4 pack_state(State s) { return make_uint4(words_of(s.position), as_uint(s.value), 0u); }
State unpack_state(uint4 quad) { return leaf(as_float(quad.z), index_of(quad.xy)); }

#elif FOLD == PRODUCT

// The exponent is kept apart, so nothing overflows on the way. It saturates well before it wraps.
// A mantissa is taken apart again only once it has strayed by 2^STRAY. Short of that, its product
// with another, or with any four float16, is a normal float.
//
// Products of factors near one round down more often than up, so `lost` adds up the relative
// errors. No float16 is near enough to need that.
STRUCT(State, float mantissa; int exponent; float lost;)
#define MAX_EXPONENT 1000000000
#define STRAY (X_HALF != 0 ? 30 : 60)

State state_of(float mantissa, int exponent, float lost) {
  State s;
  s.mantissa = mantissa;
  s.exponent = exponent;
  s.lost = X_HALF != 0 ? 0.0f : lost;
  return s;
}
State settled(float v, int exponent, float lost) {
  if (!(fabs(v) < power_of_two(-STRAY) || fabs(v) > power_of_two(STRAY))) {
    return state_of(v, exponent, lost);
  }
  Scaled parts = split(v);
  return state_of(parts.mantissa, exponent + parts.exponent, lost);
}
State nothing() { return state_of(1.0f, 0, 0.0f); }
State leaf(float v, Index position) {
  return X_HALF != 0 ? state_of(v, 0, 0.0f) : settled(v, 0, 0.0f);
}
State then(State a, State b) {
  float product = a.mantissa * b.mantissa;
  float lost = product_error(a.mantissa, b.mantissa, product) * rough_inverse(product);
  return settled(product, a.exponent + b.exponent, a.lost + b.lost + lost);
}
State merge(State a, State b) {
  State s = then(a, b);
  s.exponent = clamp(s.exponent, -MAX_EXPONENT, MAX_EXPONENT);
  return s;
}
float finish(State s, float divisor, bool takes_root) {
  float series = s.lost + s.lost * s.lost * (0.5f + s.lost * (1.0f / 6.0f));
  float gain = fabs(s.lost) < 0.03f ? series : exp(s.lost) - 1.0f;
  // At zero and infinity there is nothing to mend, and `lost` may be NaN.
  bool mends = fabs(s.lost) > 0.0f && fabs(s.mantissa) > 0.0f && fabs(s.mantissa) < INFINITE;
  return scale_by(mends ? s.mantissa + s.mantissa * gain : s.mantissa, s.exponent);
}
uint4 pack_state(State s) {
  return make_uint4(as_uint(s.mantissa), to_uint(s.exponent), as_uint(s.lost), 0u);
}
State unpack_state(uint4 quad) {
  return state_of(as_float(quad.x), to_int(quad.y), as_float(quad.z));
}

#elif FOLD == DEVIATIONS

// The mean is measured from one of the elements, so that a large mean costs no accuracy. `spare`
// holds the squares scaled down, in case they overflow. Elements are divided by HEADROOM so that
// their differences cannot.
STRUCT(State, float count; float pivot; float mean; float squares; float spare;)
#define HEADROOM 8.0f

State state_of(float count, float pivot, float mean, float squares, float spare) {
  State s;
  s.count = count;
  s.pivot = pivot;
  s.mean = mean;
  s.squares = squares;
  s.spare = X_HALF != 0 ? 0.0f : spare;
  return s;
}
State nothing() { return state_of(0.0f, 0.0f, 0.0f, 0.0f, 0.0f); }
// Adding a negative zero is no operation at all, so compilers drop it.
State leaf(float v, Index position) {
  return state_of(1.0f, v * (1.0f / HEADROOM), -0.0f, -0.0f, -0.0f);
}
// By the rule of Chan, Golub and LeVeque.
State merge(State a, State b) {
  float count = a.count + b.count;
  float share = b.count * rough_inverse(max(count, 1.0f));
  float pivot = a.count > 0.0f ? a.pivot : b.pivot;
  float gap = (b.pivot - pivot) + (b.mean - a.mean);
  float small_gap = gap * power_of_two(-RESCALE);
  float weight = a.count * share;
  return state_of(count, pivot, a.mean + gap * share, a.squares + b.squares + gap * weight * gap,
                  a.spare + b.spare + small_gap * weight * small_gap);
}
float finish(State s, float divisor, bool takes_root) {
  bool overflowed = s.squares == INFINITE;
  float unit = overflowed ? HEADROOM * power_of_two(RESCALE) : HEADROOM;
  float spread = mean_of(overflowed ? s.spare : s.squares, divisor, takes_root) * unit;
  // An infinite element leaves the mean infinite or NaN, and the spread undefined.
  return (takes_root ? spread : spread * unit) + 0.0f * s.mean;
}
// A negative sum stands for the spare one.
uint4 pack_state(State s) {
  float squares = s.squares == INFINITE ? -s.spare : s.squares;
  return bits_of(make_float4(s.count, s.pivot, s.mean, squares));
}
State unpack_state(uint4 quad) {
  float4 v = floats_of(quad);
  float spare = v.w * power_of_two(-RESCALE) * power_of_two(-RESCALE);
  return state_of(v.x, v.y, v.z, v.w < 0.0f ? INFINITE : v.w, v.w < 0.0f ? -v.w : spare);
}

#endif

#if !IS_ARG && FOLD != PRODUCT
#define then(a, b) merge(a, b)
#endif
#if !IS_ARG
#define moved(s, scale, shift) (s)
#endif

#ifdef STATE_IS_FLOAT
#define load_state(buffer, i) as_float(load_word(buffer, i))
#define store_state(buffer, i, s) store_word(buffer, i, as_uint(s))
#else
#define load_state(buffer, i) unpack_state(load_quad(buffer, i))
#define store_state(buffer, i, s) store_quad(buffer, i, pack_state(s))
#endif

State fold4(float4 v, Index position, Index gap) {
#if FOLD == PRODUCT
  // Most factors are far from the ends of the range, and need no taking apart.
  float2 pairs = v.xy * v.zw;
  float smaller = min(fabs(pairs.x), fabs(pairs.y));
  float larger = max(fabs(pairs.x), fabs(pairs.y));
  float product = pairs.x * pairs.y;
  float error = product_error(pairs.x, pairs.y, product) +
                product_error(v.x, v.z, pairs.x) * pairs.y +
                product_error(v.y, v.w, pairs.y) * pairs.x;
  State s = state_of(product, 0, error * rough_inverse(product));
  if (X_HALF != 0) return s;
  if (smaller > power_of_two(-STRAY / 2) && larger < power_of_two(STRAY / 2)) return s;
#elif FOLD == DEVIATIONS
  // Of only four, sums around the first lose little. Squares this small are nothing to `spare`.
  float pivot = v.x * (1.0f / HEADROOM);
  float4 gaps = v * (1.0f / HEADROOM) - make_float4(pivot);
  float sum = gaps.y + gaps.z + gaps.w;
  float squares = gaps.y * gaps.y + gaps.z * gaps.z + gaps.w * gaps.w;
  if (squares < power_of_two(60)) {
    // Underflow could leave the difference negative, which pack_state gives another meaning.
    return state_of(4.0f, pivot, 0.25f * sum, max(squares - 0.25f * sum * sum, 0.0f), -0.0f);
  }
#endif
  return then(then(leaf(v.x, position), leaf(v.y, position + gap)),
              then(leaf(v.z, position + 2 * gap), leaf(v.w, position + 3 * gap)));
}
