// A sequence of launches bound to tensors: it allocates results, checks `out`, and does not wait.
#pragma once

#include "bindings/executable.h"
#include "gpu/sequence.h"

namespace lanewise {

struct TensorSpec {
  py::object layout;
  Index bytes;
  // The inputs whose buffer this result may be written over.
  std::vector<int> may_replace;
};

// The sequence's buffers are the inputs and then the results.
class TensorExecutable : public Executable {
 public:
  TensorExecutable(std::string name, bool returns_tuple, std::shared_ptr<gpu::Sequence> sequence,
                   std::vector<TensorSpec> results, py::object constants)
      : Executable(std::move(name), returns_tuple),
        sequence_(std::move(sequence)),
        results_(std::move(results)),
        constants_(std::move(constants)) {}

  py::object call(py::handle inputs, py::handle out,
                  FunctionRef<py::object()> without_out) const override;

 private:
  using Buffers = std::vector<gpu::BufferPtr>;

  Buffers buffers_of(py::handle out) const;
  // Appends the buffers that the results were computed in.
  void run(Buffers& buffers, const Buffers& outs) const;

  std::shared_ptr<gpu::Sequence> sequence_;
  std::vector<TensorSpec> results_;
  py::object constants_;  // Others share their uploads for as long as these arrays live.
};

}  // namespace lanewise
