// A program bound to NumPy: it allocates results, checks `out`, and releases the GIL.
#pragma once

#include <vector>

#include "bindings/executable.h"
#include "runtime/program.h"

namespace lanewise {

struct ResultSpec {
  py::dtype dtype;
  std::vector<py::ssize_t> shape, strides;
  // The inputs whose very memory this result may be written over.
  std::vector<int> may_replace;
  py::object layout;  // Of the tensor that a quantized result comes back as, and otherwise None.
};

// Slots are the workspace, the inputs, the results and the constants, in that order.
class ArrayExecutable : public Executable {
 public:
  struct Options {
    bool releases_gil;
    // A step may refuse its data after another has written a result, so `out` is filled last.
    bool may_refuse_late;
  };

  ArrayExecutable(std::string name, bool returns_tuple, std::unique_ptr<Program> program,
                  std::vector<ResultSpec> results, std::vector<py::array> constants,
                  Options options)
      : Executable(std::move(name), returns_tuple),
        program_(std::move(program)),
        results_(std::move(results)),
        constants_(std::move(constants)),
        options_(options) {}

  py::object call(py::handle inputs, py::handle out,
                  FunctionRef<py::object()> without_out) const override;

 private:
  // Whether results can go straight into `out`. Throws if they cannot go there at all.
  bool can_write(py::handle inputs, py::handle out) const;
  py::object run(py::handle inputs, py::handle out) const;

  std::unique_ptr<Program> program_;
  std::vector<ResultSpec> results_;
  std::vector<py::array> constants_;
  Options options_;
};

}  // namespace lanewise
