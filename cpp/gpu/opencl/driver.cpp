#include "gpu/opencl/driver.h"

#include "gpu/device.h"
#include "gpu/fork.h"
#include "gpu/library.h"

namespace lanewise::gpu::cl {
namespace {

std::string name_of(Int code) {
  switch (code) {
#define LANEWISE_CASE(name, value) \
  case value:                      \
    return "CL_" #name;
    LANEWISE_CL_ERRORS(LANEWISE_CASE)
#undef LANEWISE_CASE
  }
  return "error " + std::to_string(code);
}

}  // namespace

void fail(const char* function, Int code, const std::string& detail) {
  const std::string cause = std::string(function) + " failed with " + name_of(code) + detail;
  if (code == MEM_OBJECT_ALLOCATION_FAILURE) {
    throw OutOfMemory("the device is out of memory: " + cause);
  }
  if (code == OUT_OF_HOST_MEMORY) throw OutOfMemory("the driver is out of memory: " + cause);
  throw std::runtime_error("OpenCL: " + cause);
}

Driver::Driver(const std::string& path) {
  void* const library = load_library(path);
#define LANEWISE_RESOLVE(function, ...)                            \
  function.address = reinterpret_cast<decltype(function.address)>( \
      find_function(library, function.name, path, "OpenCL 1.2"));
  LANEWISE_CL_FUNCTIONS(LANEWISE_RESOLVE)
#undef LANEWISE_RESOLVE
}

bool Driver::may_release() noexcept { return !is_forked(); }

void Driver::note_release(const char* function, Int code) const noexcept {
  if (!code) return;
  const std::lock_guard lock(mutex_);
  failed_release_ = {function, code};
}

void Driver::report_failed_release() const {
  const std::lock_guard lock(mutex_);
  const auto [function, code] = std::exchange(failed_release_, {});
  if (code) fail(function, code, ", in an earlier call");
}

}  // namespace lanewise::gpu::cl
