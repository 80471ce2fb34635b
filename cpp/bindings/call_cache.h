// Finds the executable for a call by its signature, so that Python decides once and a repeated
// call costs one look-up.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "bindings/executable.h"

namespace lanewise {

class CallCache {
 public:
  // Both functions take the arguments of call(). `compile` checks them and returns an Executable.
  // `divert` takes over a call whose inputs, apart from None, are neither all arrays nor all
  // tensors on GPUs.
  CallCache(py::object compile, py::object divert, std::size_t capacity)
      : compile_(std::move(compile)), divert_(std::move(divert)), capacity_(capacity) {}

  // `inputs` and `parameters` are tuples. `operation` is compared by identity.
  py::object call(py::handle operation, py::handle out, py::handle inputs, py::handle parameters);

  std::size_t size() const { return entries_.size(); }
  void clear();

 private:
  struct Entry {
    std::shared_ptr<const Executable> executable;
    std::vector<py::object> pinned;  // Their addresses are in the key, so they must stay alive.
  };

  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;  // So that a look-up need not make a string.
  };

  std::shared_ptr<const Executable> find(py::handle operation, py::handle out, py::handle inputs,
                                         py::handle parameters);

  py::object compile_, divert_;
  std::size_t capacity_, key_bytes_ = 0;
  std::unordered_map<std::string, Entry, Hash, std::equal_to<>> entries_;
  std::deque<const std::string*> oldest_first_;
};

// The cache's call() as a plain built-in function. pybind11's dispatch would be a quarter of a
// small call.
py::object fast_call_of(std::shared_ptr<CallCache> cache);

}  // namespace lanewise
