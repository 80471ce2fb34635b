// The pointwise form: a formula of up to three arrays, which may broadcast.
#pragma once

#include "forms/chain.h"
#include "runtime/nest.h"
#include "runtime/program.h"

namespace lanewise {

// The nest's last two loops are a tile's rows and columns. kX, kExtra and kOther walk the operands.
struct PointwiseSchedule {
  Formula formula;
  DType lane;
  std::vector<Operand> x;
  Operand y;
  Nest nest;
  Stages reads, writes;  // Between the lanes and all but a truth.
  bool streaming;
};

StepPtr make_pointwise(const Target& target, PointwiseSchedule schedule);

}  // namespace lanewise
