// The map form: activations, batch norm and changes of type.
#pragma once

#include <optional>

#include "forms/chain.h"
#include "runtime/nest.h"
#include "runtime/program.h"

namespace lanewise {

// The nest's last two loops are a tile's rows and columns, and kExtra walks the coefficients.
struct MapSchedule {
  Operand x, y;
  Nest nest;
  Stages stages;
  bool streaming;
  // Dense, in the lanes of the stage that has them. They vary along at most one loop of a tile.
  std::optional<Operand> coefficients;
  Index coefficient_spacing;
  // If set, the operand holds sums of squares instead, of any type and strides, and the coefficient
  // is one over their root, or over this if it is larger.
  std::optional<double> least_norm;
};

StepPtr make_map(const Target& target, MapSchedule schedule);

}  // namespace lanewise
