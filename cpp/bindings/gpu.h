#pragma once

#include <pybind11/pybind11.h>

namespace lanewise {

// Binds GPUs, with their buffers, kernels and sequences.
void bind_gpu(pybind11::module_& module);

}  // namespace lanewise
