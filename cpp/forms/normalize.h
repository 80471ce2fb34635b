// The normalize form: reduce a tile of lines, then scale them while they are in the cache.
#pragma once

#include "forms/reduction.h"

namespace lanewise {

// y = d / max(sqrt(sum(d^2) * share + epsilon), least), where d is x, less its mean if it
// `centres`.
struct Norm {
  double least, share, epsilon;
  bool centres;
};

// The reduced nest has one loop, and a tile one batch.
StepPtr make_normalize(const Target& target, ReductionSchedule schedule, Norm norm, bool streaming);

}  // namespace lanewise
