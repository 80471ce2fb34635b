// lanewise._native. Its interface is written out in python/lanewise/_native.pyi.
#include <pybind11/stl.h>

#include "bindings/array_executable.h"
#include "bindings/call_cache.h"
#include "bindings/gpu.h"
#include "bindings/steps.h"
#include "runtime/floor.h"
#include "runtime/thread_pool.h"

namespace lanewise {
namespace {

using Extents = std::vector<py::ssize_t>;
using ResultFields = std::tuple<py::dtype, Extents, Extents, std::vector<int>, py::object>;

std::shared_ptr<ArrayExecutable> make_executable(std::string name, std::vector<StepPtr> steps,
                                                 const std::vector<ResultFields>& results,
                                                 std::vector<py::array> constants,
                                                 Index workspace_bytes,
                                                 std::optional<std::shared_ptr<Workspace>> kept,
                                                 bool returns_tuple, bool releases_gil,
                                                 bool may_refuse_late) {
  std::vector<ResultSpec> specs;
  for (const auto& [dtype, shape, strides, may_replace, layout] : results) {
    specs.push_back({dtype, shape, strides, may_replace, layout});
  }
  return std::make_shared<ArrayExecutable>(
      std::move(name), returns_tuple,
      std::make_unique<Program>(std::move(steps), workspace_bytes, kept.value_or(nullptr)),
      std::move(specs), std::move(constants),
      ArrayExecutable::Options{releases_gil, may_refuse_late});
}

using Bytes = py::array_t<std::uint8_t, py::array::c_style>;

void measure_floor(const Bytes& source, Bytes& sink, bool threaded, bool streaming) {
  memory_floor(
      {reinterpret_cast<const Byte*>(source.data()), static_cast<std::size_t>(source.size())},
      {reinterpret_cast<Byte*>(sink.mutable_data()), static_cast<std::size_t>(sink.size())},
      threaded, streaming);
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  bind_steps(module);
  py::class_<Workspace, std::shared_ptr<Workspace>>(module, "Workspace").def(py::init<>());
  py::class_<Executable, std::shared_ptr<Executable>>(module, "Executable");
  py::class_<ArrayExecutable, Executable, std::shared_ptr<ArrayExecutable>>(module,
                                                                            "ArrayExecutable")
      .def(py::init(&make_executable));
  bind_gpu(module);
  py::class_<CallCache, std::shared_ptr<CallCache>>(module, "CallCache")
      .def(py::init<py::object, py::object, std::size_t>())
      .def_property_readonly("call", &fast_call_of)
      .def("clear", &CallCache::clear)
      .def("__len__", &CallCache::size);
  module.def("set_num_threads", &set_num_threads);
  module.def("get_num_threads", &get_num_threads);
  module.def("memory_floor", &measure_floor, py::arg("source").noconvert(),
             py::arg("sink").noconvert(), py::arg("threaded"), py::arg("streaming"));
}

}  // namespace lanewise
