// The softmax of rows that fit the cache. Python builds any other from folds and maps.
#pragma once

#include "kernels/table.h"
#include "runtime/nest.h"
#include "runtime/program.h"

namespace lanewise {

// The nest's last two loops are a tile's rows and their whole length.
struct SoftmaxSchedule {
  Operand x, y;
  DType lane;
  Nest nest;
  bool takes_log;
};

StepPtr make_softmax(const Target& target, SoftmaxSchedule schedule);

}  // namespace lanewise
