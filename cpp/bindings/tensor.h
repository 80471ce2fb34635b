// Native access to lanewise.Tensor, which Python defines.
#pragma once

#include <pybind11/pybind11.h>

#include "gpu/pool.h"

namespace lanewise {

namespace py = pybind11;

// The type is called with a buffer and a layout, and keeps them as `_data` and `_layout`. A layout
// is a tuple of all that a schedule depends on.
void register_tensor(py::type type);

// Whether `object` is a tensor that lives on a GPU.
bool is_resident(py::handle object);
gpu::BufferPtr buffer_of(py::handle tensor);
py::object layout_of(py::handle tensor);
// Stands for the present contents of tensors on GPUs. Empty if a value is neither one nor None.
py::bytes versions_of(const py::tuple& values);
py::object make_tensor(gpu::BufferPtr buffer, py::handle layout);

}  // namespace lanewise
