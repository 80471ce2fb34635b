#include "bindings/call_cache.h"

#include <pybind11/gil_safe_call_once.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "bindings/tensor.h"

namespace lanewise {
namespace {

// A key holds the scales of any channels, and its executable a few copies of them. This bounds
// both.
constexpr std::size_t kMaxKeyBytes = 4 << 20;

py::handle numpy_scalar() {
  PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<py::object> type;
  return type
      .call_once_and_store_result([] { return py::module_::import("numpy").attr("generic"); })
      .get_stored();
}

// Writes a call out as bytes. Every value goes with its exact type, so 1, True and 1.0 differ.
class Signature {
 public:
  explicit Signature(std::vector<py::object>* pinned = nullptr) : pinned_(pinned) {}
  Signature(const Signature&) = delete;

  // None if the call holds something that has no signature; such a call is compiled every time.
  std::optional<std::string_view> of(py::handle operation, py::handle out, py::handle inputs,
                                     py::handle parameters) {
    add_identity(operation);
    if (!add_arrays(out) || !add_arrays(inputs) || !add_value(parameters, 0)) return {};
    return std::string_view(room_.data(), size_);
  }

 private:
  static constexpr std::size_t kUsualSize = 400;
  static constexpr py::ssize_t kMaxContents = 128 << 10;  // More take as long as compiling.
  static constexpr int kMaxDepth = 4;                     // Stops at a list that holds itself.

  template <class T>
  void add(const T* values, py::ssize_t count) {
    const std::size_t bytes = count * sizeof(T);
    if (size_ + bytes > room_.size()) [[unlikely]]
      grow(2 * (size_ + bytes));
    std::copy_n(reinterpret_cast<const char*>(values), bytes, room_.data() + size_);
    size_ += bytes;
  }
  [[gnu::noinline]] void grow(std::size_t bytes) {
    std::vector<char> larger(bytes);
    std::copy_n(room_.data(), size_, larger.data());
    room_ = large_ = std::move(larger);
  }
  void add(py::ssize_t value) { add(&value, 1); }

  void add_identity(py::handle object) {
    add(reinterpret_cast<py::ssize_t>(object.ptr()));
    if (pinned_) pinned_->push_back(py::reinterpret_borrow<py::object>(object));
  }

  // An array, a tensor, None, or a tuple of those. Their contents are no part of a signature.
  bool add_arrays(py::handle arrays, bool nested = false) {
    add_identity(py::type::handle_of(arrays));
    if (arrays.is_none()) return true;
    if (PyTuple_Check(arrays.ptr()) && !nested) {
      add(std::ssize(items_of(arrays)));
      return std::ranges::all_of(items_of(arrays),
                                 [&](py::handle a) { return add_arrays(a, true); });
    }
    if (!py::isinstance<py::array>(arrays)) {
      if (is_resident(arrays)) return add_value(layout_of(arrays), 0);
      if (!is_quantized_on_host(arrays)) return false;
      if (!add_value(items_of(layout_of(arrays)).back(), 0)) return false;
    }
    const py::array array = array_in(arrays);
    add(array.ndim() << 24 | array.dtype().num() << 8 | array.dtype().byteorder());
    add(array.shape(), array.ndim());
    add(array.strides(), array.ndim());
    return true;
  }

  // Of an array that is a parameter, such as the scales of channels.
  bool add_contents(py::handle value) {
    const py::array array = array_in(value);
    const bool is_plain =
        std::string_view("iuf").find(array.dtype().kind()) != std::string_view::npos;
    if (!is_plain || !(array.flags() & py::array::c_style) || array.nbytes() > kMaxContents)
      return false;
    add_arrays(value);
    add(static_cast<const char*>(array.data()), array.nbytes());
    return true;
  }

  bool add_value(py::handle value, int depth) {
    PyObject* const p = value.ptr();
    if (value.is_none() || PyBool_Check(p) || PyType_Check(p)) return add_identity(value), true;
    add(-1);  // No address: keeps an instance of a type apart from the type as a value.
    add_identity(py::type::handle_of(value));
    if (PyLong_Check(p)) {
      int overflow;
      add(PyLong_AsLongAndOverflow(p, &overflow));
      return overflow == 0;
    }
    if (PyUnicode_Check(p)) {
      py::ssize_t size;
      const char* text = PyUnicode_AsUTF8AndSize(p, &size);
      if (!text) throw py::error_already_set();
      return add(size), add(text, size), true;
    }
    if (PyBytes_Check(p))
      return add(PyBytes_GET_SIZE(p)), add(PyBytes_AS_STRING(p), PyBytes_GET_SIZE(p)), true;
    if (PyFloat_Check(p)) {
      const double number = PyFloat_AS_DOUBLE(p);
      return add(&number, 1), true;
    }
    if (depth == kMaxDepth) return false;
    if (PyTuple_Check(p) || PyList_Check(p)) {
      const auto items = py::reinterpret_steal<py::tuple>(PySequence_Tuple(p));
      if (!items) throw py::error_already_set();
      add(std::ssize(items));
      return std::ranges::all_of(items_of(items),
                                 [&](py::handle v) { return add_value(v, depth + 1); });
    }
    if (py::isinstance<py::dtype>(value)) return add_identity(value), true;
    if (py::isinstance<py::array>(value)) return add_contents(value);
    if (const py::object own = signature_of(value))
      return !own.is_none() && add_value(own, depth + 1);
    // NumPy's scalars, which stand for the Python number that they hold.
    return py::isinstance(value, numpy_scalar()) && add_value(value.attr("item")(), depth + 1);
  }

  // Appending to a std::string would cost a small call a fifth of its time.
  char usual_[kUsualSize];
  std::vector<char> large_;
  std::span<char> room_ = usual_;
  std::size_t size_ = 0;
  std::vector<py::object>* pinned_;
};

// Whether the inputs that are not None are all arrays, or all tensors on GPUs.
bool are_alike(py::handle inputs) {
  const auto all = [&](auto is_kind) {
    return std::ranges::all_of(items_of(inputs),
                               [&](py::handle x) { return x.is_none() || is_kind(x); });
  };
  return all([](py::handle x) {
           return py::isinstance<py::array>(x) || is_quantized_on_host(x);
         }) ||
         all(is_resident);
}

}  // namespace

std::shared_ptr<const Executable> CallCache::find(py::handle operation, py::handle out,
                                                  py::handle inputs, py::handle parameters) {
  Signature signature;
  const std::optional<std::string_view> key = signature.of(operation, out, inputs, parameters);
  if (key) {
    if (const auto found = entries_.find(*key); found != entries_.end()) {
      return found->second.executable;
    }
  }
  Entry entry;
  if (key) Signature(&entry.pinned).of(operation, out, inputs, parameters);
  const std::shared_ptr<const Executable> executable =
      compile_(operation, out, inputs, parameters).cast<std::shared_ptr<Executable>>();
  if (!key) return executable;
  entry.executable = executable;
  // Python ran meanwhile, so another thread may have added the same key.
  const auto [position, added] = entries_.try_emplace(std::string(*key), std::move(entry));
  if (added) {
    oldest_first_.push_back(&position->first);
    key_bytes_ += key->size();
  }
  while (entries_.size() > capacity_ || key_bytes_ > kMaxKeyBytes) {
    const auto evicted = entries_.extract(*oldest_first_.front());
    key_bytes_ -= evicted.key().size();
    oldest_first_.pop_front();
  }
  return executable;
}

py::object CallCache::call(py::handle operation, py::handle out, py::handle inputs,
                           py::handle parameters) {
  if (!PyTuple_Check(inputs.ptr())) throw py::type_error("inputs must be a tuple");
  if (!are_alike(inputs)) return divert_(operation, out, inputs, parameters);
  return find(operation, out, inputs, parameters)->call(inputs, out, [&] {
    return call(operation, py::none(), inputs, parameters);
  });
}

py::object fast_call_of(std::shared_ptr<CallCache> cache) {
  using Owner = std::shared_ptr<CallCache>;
  const auto call = [](PyObject* capsule, PyObject* const* given, Py_ssize_t count) -> PyObject* {
    try {
      if (count != 4) throw py::type_error("call takes four arguments");
      const Owner& self = *static_cast<Owner*>(PyCapsule_GetPointer(capsule, nullptr));
      return self->call(given[0], given[1], given[2], given[3]).release().ptr();
    } catch (...) {
      py::detail::try_translate_exceptions();
      return nullptr;
    }
  };
  static PyMethodDef method{"call",
                            reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(+call)),
                            METH_FASTCALL, nullptr};
  const py::capsule owner(new Owner(std::move(cache)),
                          [](void* p) { delete static_cast<Owner*>(p); });
  PyObject* function = PyCFunction_New(&method, owner.ptr());
  if (!function) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(function);
}

void CallCache::clear() {
  oldest_first_.clear();
  key_bytes_ = 0;
  const auto dropped = std::exchange(entries_, {});
}

}  // namespace lanewise
