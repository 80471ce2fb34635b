// The activations, of a value and two parameters. Each passes NaN through, and gives its limit at
// the infinities.

#if USES_DOUBLE

#define TAIL_END 40.0  // Where normal_tail is zero.
#define exp_minus_one expm1
#define log_one_plus log1p
// erfc would keep the digits of a tail under 1e-16, but takes three times as long.
#define normal_tail(t) (0.5 - 0.5 * erf((t) * M_SQRT1_2))

#else

#define TAIL_END 16.0f

// e^t - 1 for t <= 0. Near zero the subtraction would cancel, so a series takes over.
float exp_minus_one(float t) {
  float series = t + t * t * (0.5f + t * (1.0f / 6.0f + t * (1.0f / 24.0f + t * (1.0f / 120.0f))));
  return t > -0.25f ? series : rough_exp(t) - 1.0f;
}

// ln(1 + v) for 0 <= v <= 1, as twice the series of atanh(v / (2 + v)).
float log_one_plus(float v) {
  float s = v * rough_inverse(2.0f + v);
  float q = s * s;
  float rest = 2.0f / 5.0f + q * (2.0f / 7.0f + q * (2.0f / 9.0f + q * (2.0f / 11.0f)));
  return s * (2.0f + q * (2.0f / 3.0f + q * rest));
}

// The chance that a standard normal variable exceeds t >= 0. The fit is within 1.5e-6.
float normal_tail(float t) {
  float u = rough_inverse(1.0f + 0.35f * t);
  float rest = 0.013022458f + u * (0.203992053f + u * (-0.178569248f + u * 0.0427611237f));
  float ratio = u * (0.139772226f + u * (0.137006663f + u * (0.14201399f + u * rest)));
  return ratio * rough_exp2(t * t * (-0.5f * LOG2_E));
}

#endif

Real apply_abs(Real v, Real a, Real b) { return fabs(v); }
Real apply_clip(Real v, Real a, Real b) { return min_or_nan(max_or_nan(v, a), b); }
Real apply_elu(Real v, Real a, Real b) { return v < 0.0f ? a * exp_minus_one(v) : v; }
Real apply_leaky_relu(Real v, Real a, Real b) { return v < 0.0f ? a * v : v; }
Real apply_linear(Real v, Real a, Real b) { return a * v + b; }
Real apply_sigmoid(Real v, Real a, Real b) {
  return rough_inverse(1.0f + rough_exp2(v * -LOG2_E));
}
Real apply_sqrt(Real v, Real a, Real b) { return sqrt(v); }
Real apply_square(Real v, Real a, Real b) { return v * v; }

Real apply_gelu(Real v, Real a, Real b) {
  Real t = min_or_nan(fabs(v), TAIL_END);  // Infinity times a tail of zero would be NaN.
  return max_or_nan(v, 0.0f) - t * normal_tail(t);
}

Real apply_hard_swish(Real v, Real a, Real b) {
  Real bounded = max_or_nan(v, -3.0f);
  return bounded * min_or_nan((bounded + 3.0f) * (to_real(1) / 6.0f), 1.0f);
}

Real apply_silu(Real v, Real a, Real b) {
  Real divisor = 1.0f + rough_exp2(v * (a * -LOG2_E));
  return divisor == INFINITE ? 0.0f : v * rough_inverse(divisor);
}

Real apply_softplus(Real v, Real a, Real b) {
  return max_or_nan(v, 0.0f) + log_one_plus(rough_exp2(fabs(v) * -LOG2_E));
}

Real apply_tanh(Real v, Real a, Real b) {
  Real m = exp_minus_one(-2.0f * fabs(b * v));
  return (b * v < 0.0f ? a : -a) * (m * rough_inverse(m + 2.0f)) + as_written(0.0f);  // Not -0.
}
