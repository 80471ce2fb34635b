// The activations, of a value and two parameters. Each passes NaN through, and gives its limit at
// the infinities.

#define LOG2_E 1.44269504f

// e^t - 1 for t <= 0. Near zero the subtraction would cancel, so a series takes over.
float exp_minus_one(float t) {
  float series = t + t * t * (0.5f + t * (1.0f / 6.0f + t * (1.0f / 24.0f + t * (1.0f / 120.0f))));
  return t > -0.25f ? series : rough_exp2(t * LOG2_E) - 1.0f;
}

// ln(1 + v) for 0 <= v <= 1, as twice the series of atanh(v / (2 + v)).
float log_one_plus(float v) {
  float s = v * rough_inverse(2.0f + v);
  float q = s * s;
  float rest = 2.0f / 5.0f + q * (2.0f / 7.0f + q * (2.0f / 9.0f + q * (2.0f / 11.0f)));
  return s * (2.0f + q * (2.0f / 3.0f + q * rest));
}

// The chance that a standard normal variable exceeds t >= 0, by the fit of the CPU's kernels.
float normal_tail(float t) {
  float u = rough_inverse(1.0f + 0.35f * t);
  float rest = 0.013022458f + u * (0.203992053f + u * (-0.178569248f + u * 0.0427611237f));
  float ratio = u * (0.139772226f + u * (0.137006663f + u * (0.14201399f + u * rest)));
  return ratio * rough_exp2(t * t * (-0.5f * LOG2_E));
}

float apply_abs(float v, float a, float b) { return fabs(v); }
float apply_clip(float v, float a, float b) { return min_or_nan(max_or_nan(v, a), b); }
float apply_elu(float v, float a, float b) { return v < 0.0f ? a * exp_minus_one(v) : v; }
float apply_leaky_relu(float v, float a, float b) { return v < 0.0f ? a * v : v; }
float apply_linear(float v, float a, float b) { return a * v + b; }
float apply_sigmoid(float v, float a, float b) {
  return rough_inverse(1.0f + rough_exp2(v * -LOG2_E));
}
float apply_sqrt(float v, float a, float b) { return sqrt(v); }
float apply_square(float v, float a, float b) { return v * v; }

float apply_gelu(float v, float a, float b) {
  float t = min_or_nan(fabs(v), 16.0f);  // The tail is zero there, and infinity times it is not.
  return max_or_nan(v, 0.0f) - t * normal_tail(t);
}

float apply_hard_swish(float v, float a, float b) {
  float bounded = max_or_nan(v, -3.0f);
  return bounded * min_or_nan((bounded + 3.0f) * (1.0f / 6.0f), 1.0f);
}

float apply_silu(float v, float a, float b) {
  float divisor = 1.0f + rough_exp2(v * (a * -LOG2_E));
  return divisor == INFINITE ? 0.0f : v * rough_inverse(divisor);
}

float apply_softplus(float v, float a, float b) {
  return max_or_nan(v, 0.0f) + log_one_plus(rough_exp2(fabs(v) * -LOG2_E));
}

float apply_tanh(float v, float a, float b) {
  float m = exp_minus_one(-2.0f * fabs(b * v));
  return (b * v < 0.0f ? a : -a) * (m * rough_inverse(m + 2.0f));
}
