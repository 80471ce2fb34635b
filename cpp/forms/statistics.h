// Turns batch norm's statistics into the three rows of coefficients that the affine maps read.
#pragma once

#include <array>
#include <optional>

#include "kernels/table.h"
#include "runtime/program.h"

namespace lanewise {

struct StridedVector {
  Operand operand;
  Index stride;
};

// Mean, variance, gamma and beta. The last two may be absent.
using Statistics = std::array<std::optional<StridedVector>, 4>;

StepPtr make_statistics(const Target& target, Statistics statistics, Operand y, Index channels,
                        double epsilon);

}  // namespace lanewise
