#pragma once

#include <stdexcept>
#include <vector>

#include "kernels/table.h"

namespace lanewise {

// The targets that this CPU can run, best first.
const std::vector<const Target*>& supported_targets();

template <class Kernel>
Kernel required(Kernel kernel) {
  if (!kernel) throw std::logic_error("the schedule asks for a kernel that is not built");
  return kernel;
}

inline const Kernels& kernels_of(const Target& target, DType lane) {
  return *required(target.kernels(lane));
}

}  // namespace lanewise
