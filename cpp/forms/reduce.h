// The reduce form: every reduction, and pools whose windows are large.
#pragma once

#include "forms/reduction.h"

namespace lanewise {

// A float result is divided by `divisor`, and then rooted if `root`. kDeviations gives the sum of
// squared deviations from the mean; kArgMin and kArgMax give the logical index. The blocks of an
// integer sum join a total that wraps, unless `y` is a float or stages lead to it.
StepPtr make_reduce(const Target& target, Fold fold, ReductionSchedule schedule, double divisor,
                    bool root);

}  // namespace lanewise
