// From the elements of x to Lanes, and from Results to the elements of y. Their types are X_KIND
// and X_BYTES, and Y_KIND and Y_BYTES. With X_CODED or Y_CODED they are codes, and the kernel's
// `codings` has the zero point and scale of x, and then those of y.

#define Y_IS_HALF (Y_KIND == FLOATING && Y_BYTES == 2)

// An integer Lane leaves the scale to be applied to its total.
Lane decode(uint2 bits, float4 codings) {
#if LANE_IS_REAL
  Real v = real_from(bits, X_KIND, X_BYTES);
  return X_CODED != 0 ? value_of_code(v, codings.x, codings.y) : v;
#else
  uint2 words = whole_from(bits, X_KIND, X_BYTES);
#if LANE_BYTES == 8
  Lane v = to_lane(as_ulong(words));
#else
  Lane v = to_lane(words.x);
#endif
  return X_CODED != 0 ? v - to_lane(to_int(codings.x)) : v;
#endif
}

uint2 encode(Result v, float4 codings) {
#if RESULT_IS_REAL && Y_CODED
  return code_of(v, codings.z, codings.w, Y_KIND, Y_BYTES);
#elif RESULT_IS_REAL
  return real_to(v, Y_KIND, Y_BYTES);
#elif Y_CODED
  Lane zero = to_lane(codings.z);
  Lane greatest = to_lane(~0u >> (32 - digits_of(Y_KIND, Y_BYTES)));
  Lane code = clamp(v, (Y_KIND == SIGNED ? ~greatest : 0) - zero, greatest - zero) + zero;
  return in_word(to_uint(code));
#elif HAS_WIDE_TOTALS
  return v;
#elif LANE_BYTES == 8
  return whole_to(as_uint2(v), Y_KIND);
#else
  return whole_to(whole_from(in_word(to_uint(v)), LANE_KIND, LANE_BYTES), Y_KIND);
#endif
}

#define lane_at(held, e, steady) decode(ON_LOAD(held, e, steady), codings)

// Stores `count` elements, as the i-th such of a buffer. `result` may depend on e.
#define STORE(buffer, i, count, fetch, result)                           \
  {                                                                      \
    Index place = i;                                                     \
    ToStore with;                                                        \
    fetch(with, place)                                                   \
    Run run = empty_run();                                               \
    EACH_ELEMENT(count) {                                                \
      uint2 bits = encode(result, codings);                              \
      run = with_element(run, STORED_BYTES, e, ON_STORE(bits, with, e)); \
    }                                                                    \
    store_run(buffer, count * STORED_BYTES, place, run)                  \
  }
#define STORE_ONE(buffer, at, result) STORE(buffer, at, 1, FETCH_ONE_TO_STORE, result)
#define STORE_RUN(buffer, i, result) STORE(buffer, i, RUN, FETCH_RUN_TO_STORE, result)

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
