// From the State of a NORM fold to the factors that normalize its line, in a State's place.
// `ceilings` has the greatest factor for a line as it is, scaled down, and scaled up.

Real factor_of(Real squares, Real ceiling) {
  Real factor = min_or_nan(inverse_root(squares), ceiling);
  return factor == INFINITE ? 0.0f : factor;  // A zero vector stays zero.
}

#ifdef STATE_IS_LANE

State factors_of(State squares, Real4 ceilings) { return factor_of(squares, ceilings.x); }
#define FACTOR_COUNT 1
#define factor_at(factors, i) (factors)
#define scale(v, factors) ((v) * (factors))

#else

// One factor could be out of range, so there are two, in an order that is safe.
State factors_of(State squares, Real4 ceilings) {
  bool is_vast = squares.x == INFINITE || ceilings.x < power_of_two(-100 * RANGE);
  bool is_tiny = squares.x < power_of_two(-80 * RANGE) && ceilings.x > power_of_two(40 * RANGE);
  Real factor = factor_of(is_vast ? squares.y : is_tiny ? squares.z : squares.x,
                           is_vast ? ceilings.y : is_tiny ? ceilings.z : ceilings.x);
  return make_real4(is_tiny ? power_of_two(RESCALE) : factor,
                    is_tiny ? factor : is_vast ? power_of_two(-RESCALE) : 1.0f, 0.0f, 0.0f);
}
#define FACTOR_COUNT 2
#define factor_at lane
#define scale(v, factors) ((v) * (factors).x * (factors).y)

#endif
