#include "bindings/result_memory.h"

#include <pybind11/gil_safe_call_once.h>
#include <pybind11/numpy.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <vector>

namespace lanewise {
namespace {

namespace py = pybind11;

// Enough for the intermediates of a chain of direct calls.
constexpr std::size_t kMaxSpares = 4;
// Together they take at most this share of the machine's memory.
constexpr std::size_t kMemoryShare = 16;

// NumPy's PyDataMem_Handler, version 1, and the places of two entries in its table of functions.
struct Handler {
  char name[127];
  std::uint8_t version;
  void* context;
  void* (*malloc)(void* context, std::size_t size);
  void* (*calloc)(void* context, std::size_t count, std::size_t size);
  void* (*realloc)(void* context, void* memory, std::size_t size);
  void (*free)(void* context, void* memory, std::size_t size);
};
enum { kSetHandler = 304, kDefaultHandler = 306 };
constexpr const char* kCapsuleName = "mem_handler";

struct Spare {
  void* memory;
  std::size_t size;
};

// It wraps NumPy's own handler, and is never destroyed, since arrays may outlive the module.
struct Recycler {
  Handler usual, own;
  PyObject* (*set_handler)(PyObject*);
  py::object capsule;
  std::mutex mutex;
  std::vector<Spare> spares;  // The oldest first.
}& recycler = *new Recycler;

void drop_oldest() {
  const Spare spare = recycler.spares.front();
  recycler.spares.erase(recycler.spares.begin());
  recycler.usual.free(recycler.usual.context, spare.memory, spare.size);
}

void* take(void* context, std::size_t size) {
  const std::lock_guard lock(recycler.mutex);
  std::vector<Spare>& spares = recycler.spares;
  const auto found = std::ranges::find(spares.rbegin(), spares.rend(), size, &Spare::size);
  if (found != spares.rend()) {
    void* memory = found->memory;
    spares.erase(std::next(found).base());
    return memory;
  }
  // So a program whose sizes never repeat keeps only one.
  if (!spares.empty()) drop_oldest();
  void* memory;
  while (!(memory = recycler.usual.malloc(context, size)) && !spares.empty()) drop_oldest();
  return memory;
}

void leave(void* context, void* memory, std::size_t size) {
  static const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  static const auto most = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) / kMemoryShare * page;
  if (size < kLeastRecycledBytes || size > most) return recycler.usual.free(context, memory, size);
  // The system may take these pages back whenever it is short of them.
  const std::size_t head = -reinterpret_cast<std::uintptr_t>(memory) % page;
  madvise(static_cast<Byte*>(memory) + head, (size - head) / page * page, MADV_FREE);

  const std::lock_guard lock(recycler.mutex);
  std::size_t total = size;
  for (const Spare& spare : recycler.spares) total += spare.size;
  while (recycler.spares.size() == kMaxSpares || total > most) {
    total -= recycler.spares.front().size;
    drop_oldest();
  }
  recycler.spares.push_back({memory, size});
}

bool start_recycler() {
  const py::capsule table =
      py::detail::import_numpy_core_submodule("multiarray").attr("_ARRAY_API");
  void** entries = table.get_pointer<void*>();
  recycler.set_handler = reinterpret_cast<PyObject* (*)(PyObject*)>(entries[kSetHandler]);
  const py::handle usual = *static_cast<PyObject**>(entries[kDefaultHandler]);
  const Handler& u = recycler.usual = *usual.cast<py::capsule>().get_pointer<Handler>();
  recycler.own = {"lanewise", 1, u.context, take, u.calloc, u.realloc, leave};
  recycler.capsule = py::capsule(&recycler.own, kCapsuleName);
  recycler.spares.reserve(kMaxSpares);  // So that freeing an array allocates nothing.
  return true;
}

}  // namespace

RecyclingScope::RecyclingScope() {
  PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<bool> started;
  started.call_once_and_store_result(start_recycler);
  previous_ = py::reinterpret_steal<py::object>(recycler.set_handler(recycler.capsule.ptr()));
  if (!previous_) throw py::error_already_set();
}

RecyclingScope::~RecyclingScope() {
  const py::error_scope pending;
  Py_XDECREF(recycler.set_handler(previous_.ptr()));
}

}  // namespace lanewise
