// The normalize form: reduce a tile of lines, then scale them while they are in the cache.
#pragma once

#include "forms/reduction.h"

namespace lanewise {

// y = d / max(sqrt(sum(d^2) * share + epsilon), least), where d is x, less its mean if it
// `centres`.
struct Norm {
  double least, share, epsilon;
  bool centres;
  // Dense vectors of lanes: y is then multiplied by one, and gains the other if the norm centres.
  // They need dense lines, of one type in x and y, for which the target has a kernel.
  std::optional<Operand> gamma, beta;
};

// The reduced nest has one loop, and a tile one batch.
StepPtr make_normalize(const Target& target, ReductionSchedule schedule, Norm norm, bool streaming);

}  // namespace lanewise
