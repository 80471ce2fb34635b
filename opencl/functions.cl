// What spliced work calls, beside the activations and the functions that both dialects have.

#if USES_DOUBLE

#define ratio(a, b) ((a) / (b))
#define error_function erf

#else

// As `quotient`, for operands of any size. Where the step of Newton's method fails, or could lose
// the sign of a zero, the GPU's own quotient stands.
float ratio(float a, float b) {
  float rough = divided(a, b);
  float fine = rough - product_error(rough, b, a) * rough_inverse(b);
  return fabs(fine) < INFINITE && fine != 0.0f ? fine : rough;
}

// Below one it is Taylor's series, since the tail would cancel.
float error_function(float v) {
  float q = v * v;
  float rest = 1.20553330e-4f + q * (-1.49256504e-5f + q * (1.64621144e-6f + q * -1.63658447e-7f));
  rest = -2.68661706e-2f + q * (5.22397763e-3f + q * (-8.54832702e-4f + q * rest));
  float series = v * (1.12837917f + q * (-0.376126389f + q * (0.112837917f + q * rest)));
  float size = 1.0f - 2.0f * normal_tail(min_or_nan(fabs(v) * 1.41421356f, TAIL_END));
  return q < 1.0f ? series : v < 0.0f ? -size : size;
}

#endif

// Subtracting first keeps the answer when the mean is large.
Real affine(Real v, Real mean, Real scale, Real offset) {
  return as_written(v - mean) * scale + offset;
}
