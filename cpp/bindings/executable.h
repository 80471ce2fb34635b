// A compiled call, bound to Python's objects.
#pragma once

#include <pybind11/numpy.h>

#include <span>
#include <string>

#include "runtime/function_ref.h"

namespace lanewise {

namespace py = pybind11;

// A tuple's items, without the cost of counting references.
inline std::span<PyObject* const> items_of(py::handle sequence) {
  return {PySequence_Fast_ITEMS(sequence.ptr()),
          static_cast<std::size_t>(PySequence_Fast_GET_SIZE(sequence.ptr()))};
}

class Executable {
 public:
  Executable(std::string name, bool returns_tuple)
      : name_(std::move(name)), returns_tuple_(returns_tuple) {}
  virtual ~Executable() = default;

  // `inputs` is a tuple, in which any item may be None. `out` is None, or shaped like the return
  // value. The caller vouches that all have the types, shapes and strides that were compiled for.
  // `without_out` makes the same call with no `out`.
  virtual py::object call(py::handle inputs, py::handle out,
                          FunctionRef<py::object()> without_out) const = 0;

 protected:
  py::handle result_in(py::handle results, std::size_t i) const {
    return returns_tuple_ ? items_of(results)[i] : results;
  }

  // `results` is the tuple that is to be returned, if there is one.
  void set_result(py::object& results, std::size_t i, py::object result) const {
    if (!returns_tuple_) {
      results = std::move(result);
    } else if (PyTuple_SetItem(results.ptr(), static_cast<py::ssize_t>(i),
                               result.release().ptr())) {
      throw py::error_already_set();
    }
  }

  [[noreturn]] void refuse_shared_out() const {
    throw py::value_error(name_ + ": two arrays of out share memory; give each result its own");
  }

  std::string name_;
  bool returns_tuple_;
};

}  // namespace lanewise
