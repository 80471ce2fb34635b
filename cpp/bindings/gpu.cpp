#include "bindings/gpu.h"

#include "bindings/casters.h"
#include "bindings/tensor.h"
#include "bindings/tensor_executable.h"
#include "gpu/fork.h"
#include "gpu/gles/discover.h"
#include "gpu/opencl/discover.h"

namespace pybind11::detail {

LANEWISE_FROM_TUPLE(gpu::HostBytes, lanewise::Operand, Index);
LANEWISE_FROM_TUPLE(gpu::Binding, int, Index);
LANEWISE_FROM_TUPLE(TensorSpec, object, Index, std::vector<int>);

}  // namespace pybind11::detail

namespace lanewise {
namespace {

using namespace gpu;
using WithoutGil = py::call_guard<py::gil_scoped_release>;

// These are never destroyed: by the time of static destructors, their drivers may have been.
std::vector<Pool*> all_pools;

template <Discovery discover(const std::string&)>
std::tuple<std::vector<Pool*>, std::vector<std::string>, bool> find(const std::string& path) {
  py::gil_scoped_release released;
  Discovery found = discover(path);
  const py::gil_scoped_acquire acquired;
  std::vector<Pool*> pools;
  for (auto& device : found.devices) {
    pools.push_back(all_pools.emplace_back(new Pool(std::move(device))));
  }
  return {pools, found.notes, found.is_loaded};
}

void require_bytes(const py::array& array, Index bytes) {
  if (!(array.flags() & py::array::c_style) || array.nbytes() != bytes) {
    throw py::value_error("a transfer needs a C-contiguous array of the buffer's size");
  }
}

BufferPtr upload(Pool& pool, const py::array& array) {
  const Index bytes = array.nbytes();
  require_bytes(array, bytes);
  const auto* source = static_cast<const Byte*>(array.data());
  const py::gil_scoped_release released;
  auto buffer = std::make_shared<gpu::Buffer>(pool, bytes);
  buffer->write(source);
  return buffer;
}

void download(const gpu::Buffer& buffer, py::array array) {
  require_bytes(array, buffer.bytes());
  auto* target = static_cast<Byte*>(array.mutable_data());
  const py::gil_scoped_release released;
  buffer.read(target);
}

py::bytes binary_of(const Kernel& kernel) {
  std::string binary;
  {
    const py::gil_scoped_release released;
    binary = kernel.binary();
  }
  return binary;
}

void bind_properties(py::module_& module) {
  py::class_<Properties>(module, "Properties")
      .def_readonly("name", &Properties::name)
      .def_readonly("vendor", &Properties::vendor)
      .def_readonly("driver", &Properties::driver)
      .def_readonly("kind", &Properties::kind)
      .def_readonly("compute_units", &Properties::compute_units)
      .def_readonly("memory", &Properties::memory)
      .def_readonly("max_allocation", &Properties::max_allocation)
      .def_readonly("max_group", &Properties::max_group)
      .def_readonly("local_memory", &Properties::local_memory)
      .def_readonly("max_buffers", &Properties::max_buffers)
      .def_readonly("max_binding", &Properties::max_binding)
      .def_readonly("binding_alignment", &Properties::binding_alignment)
      .def_readonly("shares_memory", &Properties::shares_memory)
      .def_readonly("nvidia_generation", &Properties::nvidia_generation)
      .def_readonly("has_float64", &Properties::has_float64)
      .def_readonly("has_int64", &Properties::has_int64);
}

}  // namespace

void bind_gpu(py::module_& module) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const OutOfMemory& error) {
      py::set_error(PyExc_MemoryError, error.what());
    }
  });
  bind_properties(module);
  py::class_<gpu::Buffer, BufferPtr>(module, "Buffer").def("download", &download);
  py::class_<Launch, LaunchPtr>(module, "Launch");
  py::class_<Kernel, std::shared_ptr<Kernel>>(module, "Kernel")
      .def_property_readonly("max_group", &Kernel::max_group)
      .def("binary", &binary_of)
      .def("prepare", &Kernel::prepare, WithoutGil());

  py::class_<Pool, std::unique_ptr<Pool, py::nodelete>>(module, "Gpu")
      .def_property_readonly("properties", [](Pool& pool) { return pool.device().properties(); })
      .def("upload", &upload)
      .def(
          "allocate",
          [](Pool& pool, Index bytes) { return std::make_shared<gpu::Buffer>(pool, bytes); },
          WithoutGil())
      .def(
          "compile",
          [](Pool& pool, const std::string& source, const std::string& options) {
            return pool.device().compile(source, options);
          },
          WithoutGil())
      .def(
          "load",
          [](Pool& pool, const std::string& binary, const std::string& options) {
            return pool.device().load(binary, options);
          },
          WithoutGil())
      .def(
          "finish", [](Pool& pool) { pool.device().finish(); }, WithoutGil())
      .def("usage", [](Pool& pool) {
        const auto [live, idle, idle_limit] = pool.usage();
        return std::tuple(live, idle, idle_limit);
      });

  py::class_<Sequence, std::shared_ptr<Sequence>>(module, "Launches")
      .def(py::init<Pool&, std::vector<LaunchPtr>, std::vector<BufferPtr>, std::vector<Index>,
                    bool>())
      .def(
          "run", [](const Sequence& self, const std::vector<BufferPtr>& all) { self.run(all); },
          WithoutGil())
      .def("round_trip", &make_round_trip);
  py::class_<TensorExecutable, Executable, std::shared_ptr<TensorExecutable>>(module,
                                                                              "TensorExecutable")
      .def(py::init<std::string, bool, std::shared_ptr<Sequence>, std::vector<TensorSpec>,
                    py::object>());

  module.def("find_opencl", &find<cl::discover>, py::return_value_policy::reference);
  module.def("find_gles", &find<gl::discover>, py::return_value_policy::reference);
  // This comes after the last tensor has been freed.
  Py_AtExit([] {
    for (Pool* pool : all_pools) pool->device().retire();
  });
  module.def("is_forked", &is_forked);
  module.def("refuse_if_forked", &refuse_if_forked);
  module.def("versions_of", &versions_of);
  module.def("register_tensor", &register_tensor);
}

}  // namespace lanewise
