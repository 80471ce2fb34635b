#include "bindings/array_executable.h"

#include <algorithm>
#include <optional>

#include "bindings/result_memory.h"
#include "bindings/tensor.h"

namespace lanewise {
namespace {

// The addresses from an array's lowest byte to just past its highest.
struct Bounds {
  std::intptr_t low, high;

  explicit Bounds(const py::array& array) {
    low = high = reinterpret_cast<std::intptr_t>(array.data());
    if (array.size() == 0) return;
    high += array.itemsize();
    for (py::ssize_t i = 0; i < array.ndim(); ++i) {
      const py::ssize_t reach = (array.shape()[i] - 1) * array.strides()[i];
      (reach < 0 ? low : high) += reach;
    }
  }

  bool meets(const Bounds& other) const {
    return std::max(low, other.low) < std::min(high, other.high);
  }
};

// Whether two arrays have an element in common. Interleaved views, such as two halves of a table's
// columns, have none although their bounds meet.
bool overlap(const py::array& a, const py::array& b) {
  constexpr int kMaxWork = 10'000;  // Past this, NumPy gives up and says that they do.
  return Bounds(a).meets(Bounds(b)) &&
         (a.data() == b.data() ||
          py::module_::import("numpy").attr("may_share_memory")(a, b, kMaxWork).cast<bool>());
}

Byte* address_of(const py::array& array) {
  return static_cast<Byte*>(const_cast<void*>(array.data()));
}

py::object checked(PyObject* made) {
  if (!made) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(made);
}

// NumPy's own constructors, because py::array's copies shape and strides to the heap, and that is
// a tenth of a small call.
py::object allocate(const ResultSpec& spec) {
  const auto& numpy = py::detail::npy_api::get();
  Index bytes = spec.dtype.itemsize();
  for (const Index extent : spec.shape) bytes *= extent;
  std::optional<RecyclingScope> recycling;
  if (bytes >= kLeastRecycledBytes) recycling.emplace();
  return checked(numpy.PyArray_NewFromDescr_(numpy.PyArray_Type_, spec.dtype.inc_ref().ptr(),
                                             static_cast<int>(spec.shape.size()), spec.shape.data(),
                                             spec.strides.data(), nullptr, 0, nullptr));
}

py::object scalar_of(const py::array& array) {
  return checked(py::detail::npy_api::get().PyArray_Scalar_(address_of(array), array.dtype().ptr(),
                                                            array.ptr()));
}

}  // namespace

bool ArrayExecutable::can_write(py::handle inputs, py::handle out) const {
  bool direct = !options_.may_refuse_late;
  for (std::size_t i = 0; i < results_.size(); ++i) {
    const py::array y = array_in(result_in(out, i));
    if (!y.writeable()) {
      throw py::value_error(name_ + ": out is read-only; pass a writable array, or leave it out");
    }

    for (std::size_t j = 0; j < i; ++j) {
      if (overlap(y, array_in(result_in(out, j)))) refuse_shared_out();
    }
    int number = 0;
    for (const py::handle input : items_of(inputs)) {
      if (!input.is_none() && overlap(y, array_in(input))) {
        direct &= y.data() == array_in(input).data() &&
                  std::ranges::count(results_[i].may_replace, number) > 0;
      }
      ++number;
    }
  }
  return direct;
}

py::object ArrayExecutable::run(py::handle inputs, py::handle out) const {
  const std::size_t count = 1 + items_of(inputs).size() + results_.size() + constants_.size();
  const Scratch memory(static_cast<Index>(count * sizeof(Byte*)));
  Byte** slot = memory.as<Byte*>() + 1;
  for (const py::handle input : items_of(inputs)) {
    *slot++ = input.is_none() ? nullptr : address_of(array_in(input));
  }
  auto results = py::reinterpret_borrow<py::object>(out);
  if (out.is_none() && returns_tuple_) results = py::tuple(results_.size());
  for (std::size_t i = 0; i < results_.size(); ++i) {
    const ResultSpec& spec = results_[i];
    if (out.is_none()) set_result(results, i, allocate(spec));
    *slot++ = address_of(array_in(result_in(results, i)));
  }
  for (const py::array& constant : constants_) *slot++ = address_of(constant);

  {
    std::optional<py::gil_scoped_release> released;
    if (options_.releases_gil) released.emplace();
    program_->run(memory.as<Byte*>());
  }

  for (std::size_t i = 0; out.is_none() && i < results_.size(); ++i) {
    if (!results_[i].layout.is_none()) {
      set_result(results, i, make_tensor(result_in(results, i), results_[i].layout));
    } else if (results_[i].shape.empty()) {
      set_result(results, i, scalar_of(array_in(result_in(results, i))));
    }
  }
  return results;
}

py::object ArrayExecutable::call(py::handle inputs, py::handle out,
                                 FunctionRef<py::object()> without_out) const {
  if (out.is_none() || can_write(inputs, out)) return run(inputs, out);
  const py::object results = without_out();
  for (std::size_t i = 0; i < results_.size(); ++i) {
    array_in(result_in(out, i))[py::ellipsis()] = array_in(result_in(results, i));
  }
  return py::reinterpret_borrow<py::object>(out);
}

}  // namespace lanewise
