// What a normalizer makes of an element, given the factors that norms.cl found for its line.

#define L2_NORM 0
#define RMS_NORM 1
#define LAYER_NORM 2
#define SOFTMAX 3
#define LOG_SOFTMAX 4

// Deviations are of elements that were divided by this, so that no difference can overflow.
#define HEADROOM 8.0f

Real rescaled(int normalizer, Real v, Real4 factors) {
  if (normalizer == LAYER_NORM) v = as_written(v * (1.0f / HEADROOM) - factors.z) - factors.w;
  return normalizer == SOFTMAX       ? rough_exp(as_written(v - factors.x)) * factors.y
         : normalizer == LOG_SOFTMAX ? as_written(v - factors.x) - factors.y
                                     : as_written(v * factors.x) * factors.y;
}
