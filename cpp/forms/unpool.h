// Unpooling, as a scatter: each value goes to its index in a plane of zeros.
#pragma once

#include <string>
#include <vector>

#include "runtime/nest.h"
#include "runtime/program.h"

namespace lanewise {

// kExtra walks the indices.
struct UnpoolSchedule {
  Operand x, y, indices;
  Nest planes;     // Its last loop's tile holds planes that lie side by side in memory.
  Nest positions;  // Over one plane of the input, in logical order, with the last loop whole.
  std::vector<StridedLoop> plane;  // One plane of the output, in logical order; no x_stride.
  std::string zero;                // The bytes of the element that the other cells get.
};

// The step throws std::invalid_argument, having written nothing, if an index is outside the plane.
StepPtr make_unpool(UnpoolSchedule schedule);

}  // namespace lanewise
