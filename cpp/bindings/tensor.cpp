#include "bindings/tensor.h"

namespace lanewise {
namespace {

// Set once at import, and never released.
py::handle tensor_type, quantization_type, buffer_type, data_name, layout_name;

}  // namespace

void register_tensor(py::type type, py::type quantization) {
  quantization_type = quantization.release();
  tensor_type = type.release();
  buffer_type = py::type::handle_of<gpu::Buffer>();
  data_name = PyUnicode_InternFromString("_data");
  layout_name = PyUnicode_InternFromString("_layout");
  if (!data_name || !layout_name) throw py::error_already_set();
}

bool is_resident(py::handle object) {
  return py::type::handle_of(object).is(tensor_type) &&
         py::type::handle_of(py::getattr(object, data_name)).is(buffer_type);
}

bool is_quantized_on_host(py::handle object) {
  if (!py::type::handle_of(object).is(tensor_type)) return false;
  const auto layout = py::reinterpret_borrow<py::tuple>(layout_of(object));
  return !layout[layout.size() - 1].is_none() &&
         py::isinstance<py::array>(py::getattr(object, data_name));
}

py::array array_in(py::handle object) {
  if (!py::type::handle_of(object).is(tensor_type))
    return py::reinterpret_borrow<py::array>(object);
  return py::reinterpret_steal<py::array>(py::getattr(object, data_name).release());
}

py::object signature_of(py::handle object) {
  return py::type::handle_of(object).is(quantization_type) ? py::getattr(object, "signature")
                                                           : py::object();
}

gpu::BufferPtr buffer_of(py::handle tensor) {
  return py::getattr(tensor, data_name).cast<gpu::BufferPtr>();
}

py::object layout_of(py::handle tensor) { return py::getattr(tensor, layout_name); }

py::bytes versions_of(const py::tuple& values) {
  std::vector<std::uint64_t> versions;
  versions.reserve(values.size());
  for (const py::handle value : values) {
    if (!value.is_none() && !is_resident(value)) return {};
    versions.push_back(value.is_none() ? 0 : buffer_of(value)->version());
  }
  return {reinterpret_cast<const char*>(versions.data()), versions.size() * sizeof versions[0]};
}

py::object make_tensor(py::handle data, py::handle layout) { return tensor_type(data, layout); }

}  // namespace lanewise
