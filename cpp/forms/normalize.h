// The normalize form: reduce a tile of lines, then scale them while they are in the cache.
#pragma once

#include "forms/reduction.h"

namespace lanewise {

// y = x / max(norm, least_norm). The reduced nest has one loop, and a tile one batch.
StepPtr make_normalize(const Target& target, ReductionSchedule schedule, double least_norm,
                       bool streaming);

}  // namespace lanewise
