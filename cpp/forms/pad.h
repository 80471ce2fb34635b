// Padding, as a gather: each tile of the output is a few boxes, copied or shuffled from the input.
#pragma once

#include <string>
#include <vector>

#include "kernels/table.h"
#include "runtime/nest.h"
#include "runtime/program.h"

namespace lanewise {

enum class Border { kConstant, kEdge, kReflect, kSymmetric, kWrap };

struct PadAxis {
  Index extent, before, x_stride;  // Of the input.
};

struct PadSchedule {
  Operand x, y;
  Nest nest;  // Over the output, with a loop for each axis.
  std::vector<PadAxis> axes;
  Border border;
  std::string value;  // The bytes of kConstant's element.
};

StepPtr make_pad(const Target& target, PadSchedule schedule);

}  // namespace lanewise
