// Native access to lanewise.Tensor, which Python defines.
#pragma once

#include <pybind11/numpy.h>

#include "gpu/pool.h"

namespace lanewise {

namespace py = pybind11;

// The type is called with a buffer and a layout, and keeps them as `_data` and `_layout`. A layout
// is a tuple of all that a schedule depends on, whose last item is a quantization or None.
void register_tensor(py::type type, py::type quantization);

// Whether `object` is a tensor that lives on a GPU.
bool is_resident(py::handle object);
// Whether it is a quantized tensor on the CPU, which goes wherever an array does.
bool is_quantized_on_host(py::handle object);
// The array, or the codes of such a tensor.
py::array array_in(py::handle object);
// What stands for a quantization in the cache of calls: perhaps None. Null for any other object.
py::object signature_of(py::handle object);
gpu::BufferPtr buffer_of(py::handle tensor);
py::object layout_of(py::handle tensor);
// Stands for the present contents of tensors on GPUs. Empty if a value is neither one nor None.
py::bytes versions_of(const py::tuple& values);
py::object make_tensor(py::handle data, py::handle layout);

}  // namespace lanewise
