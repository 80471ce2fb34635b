#include "bindings/tensor_executable.h"

#include <algorithm>

#include "bindings/tensor.h"

namespace lanewise {
namespace {

bool may_write(const TensorSpec& result, const gpu::BufferPtr& out,
               std::span<const gpu::BufferPtr> inputs) {
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (inputs[i] == out && std::ranges::count(result.may_replace, i) == 0) return false;
  }
  return true;
}

}  // namespace

TensorExecutable::Buffers TensorExecutable::buffers_of(py::handle out) const {
  Buffers outs;
  for (std::size_t i = 0; !out.is_none() && i < results_.size(); ++i) {
    gpu::BufferPtr buffer = buffer_of(result_in(out, i));
    if (std::ranges::count(outs, buffer) > 0) refuse_shared_out();
    outs.push_back(std::move(buffer));
  }
  return outs;
}

void TensorExecutable::run(Buffers& buffers, const Buffers& outs) const {
  const py::gil_scoped_release released;  // A driver may block when its queue is full.
  gpu::Pool& pool = sequence_->pool();
  const std::size_t inputs = buffers.size();
  for (std::size_t i = 0; i < results_.size(); ++i) {
    const bool direct = !outs.empty() && may_write(results_[i], outs[i], {buffers.data(), inputs});
    buffers.push_back(direct ? outs[i] : std::make_shared<gpu::Buffer>(pool, results_[i].bytes));
  }
  // A run that fails may have written too.
  const struct Touch {
    const Buffers& outs;
    ~Touch() {
      for (const gpu::BufferPtr& out : outs) out->touch();
    }
  } touch{outs};
  sequence_->run(buffers);
  for (std::size_t i = 0; i < outs.size(); ++i) {
    const gpu::BufferPtr& result = buffers[inputs + i];
    if (result != outs[i] && result->bytes() > 0) {
      pool.device().copy(result->memory(), outs[i]->memory(), result->bytes());
    }
  }
}

py::object TensorExecutable::call(py::handle inputs, py::handle out,
                                  FunctionRef<py::object()>) const {
  const std::size_t count = items_of(inputs).size();
  Buffers buffers;
  buffers.reserve(count + results_.size());
  for (const py::handle input : items_of(inputs)) {
    buffers.push_back(input.is_none() ? nullptr : buffer_of(input));
  }
  run(buffers, buffers_of(out));
  if (!out.is_none()) return py::reinterpret_borrow<py::object>(out);

  py::object results = returns_tuple_ ? py::tuple(results_.size()) : py::object();
  for (std::size_t i = 0; i < results_.size(); ++i) {
    set_result(results, i,
               make_tensor(py::cast(std::move(buffers[count + i])), results_[i].layout));
  }
  return results;
}

}  // namespace lanewise
