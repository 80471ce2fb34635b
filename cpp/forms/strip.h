// The window form's quick way: planes of dense rows, under one of the small square windows that
// have a kernel of their own.
#pragma once

#include <array>
#include <optional>

#include "forms/window_axis.h"
#include "kernels/table.h"
#include "runtime/nest.h"
#include "runtime/program.h"

namespace lanewise {

struct StripSchedule {
  Operand x, y;
  std::optional<Operand> indices;  // They count along rows first.
  // Over the outputs. Its last three loops are planes, rows and columns. kExtra walks the indices.
  Nest nest;
  std::array<WindowAxis, 2> axes;
  Fold fold;
  DType lane;
  Index zero_point;  // Of integers that are averaged.
  bool exclude_padding;
};

// Null if there is no kernel for the window and type. `y` has x's type.
StepPtr make_strips(const Target& target, StripSchedule schedule);

}  // namespace lanewise
