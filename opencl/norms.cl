// From the State of a line to the factors that its NORMALIZER needs, which take the State's place.
// There are FACTOR_COUNT of them.
//
// `limits` is for a line as it is, scaled down, and scaled up. It has the greatest factor of an
// L2_NORM, and otherwise what is added to the mean square.

#if FOLD == EXPONENTIALS

State factors_of(State s, Real4 limits, Real count) {
  return state_of(s.top, NORMALIZER == SOFTMAX ? quotient(1.0f, s.total) : log(s.total));
}
Real4 factors_in(State s) { return make_real4(s.top, s.total, 0.0f, 0.0f); }

#else

Real factor_of(Real squares, Real limit, Real count) {
  Real factor = NORMALIZER == L2_NORM ? min_or_nan(inverse_root(squares), limit)
                                      : inverse_root(squares * rough_inverse(count) + limit);
  return factor == INFINITE ? 0.0f : factor;  // Zeros stay zeros.
}

// One factor could be out of range, so there are two, in an order that is safe.
Real4 two_factors(Real4 squares, Real4 limits, Real count) {
  bool is_l2 = NORMALIZER == L2_NORM;
  bool has_vast_floor = is_l2 ? limits.x < power_of_two(-100 * RANGE) : limits.x == INFINITE;
  bool has_tiny_floor = is_l2 ? limits.x > power_of_two(40 * RANGE) : limits.x < FAINT;
  bool is_vast = squares.x == INFINITE || has_vast_floor;
  bool is_tiny = squares.x < FAINT && has_tiny_floor;
  Real factor = factor_of(is_vast ? squares.y : is_tiny ? squares.z : squares.x,
                          is_vast ? limits.y : is_tiny ? limits.z : limits.x, count);
  return make_real4(is_tiny ? power_of_two(RESCALE) : factor,
                    is_tiny ? factor : is_vast ? power_of_two(-RESCALE) : 1.0f, 0.0f, 0.0f);
}

#if FOLD == DEVIATIONS
State factors_of(State s, Real4 limits, Real count) {
  Real4 squares = make_real4(s.squares, s.spare, s.spare, 0.0f);
  Real4 factors = two_factors(squares, limits * (1.0f / (HEADROOM * HEADROOM)), count);
  return state_of(factors.x, s.pivot, s.mean, factors.y, 0.0f);
}
Real4 factors_in(State s) { return make_real4(s.count, s.squares, s.pivot, s.mean); }
#elif defined(STATE_IS_LANE)
State factors_of(State s, Real4 limits, Real count) { return factor_of(s, limits.x, count); }
Real4 factors_in(State s) { return make_real4(s, 1.0f, 0.0f, 0.0f); }
#else
#define factors_of two_factors
#define factors_in(s) (s)
#endif

#endif

#define normalized(v, s) rescaled(NORMALIZER, v, factors_in(s))
