// An OpenCL library that hands its work to the best device of REAL_LIBRARY, while it counts calls,
// fails on request and poses as other devices. mock_driver.py builds and steers it.
#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <numeric>
#include <set>
#include <string>
#include <thread>
#include <tuple>
#include <type_traits>
#include <vector>

#include "gpu/opencl/declarations.h"

namespace {

using namespace lanewise::gpu::cl;

struct Failure {
  Int code;
  int times;  // Negative is for ever.
};

struct State {
  std::mutex mutex;
  std::atomic<bool> finish_is_held = false;
  std::map<std::string, std::int64_t> numbers{{"kernel limit", INT64_MAX},
                                              {"launch limit", INT64_MAX}};
  std::map<std::string, Failure> failures;
  std::vector<int> platforms{1};  // How many devices each has.
  std::map<std::pair<int, Uint>, std::string> device_info;
  std::map<Mem, Size> buffers;
  std::map<const char*, Size> mappings;
  std::set<Program> programs_with_kernels;
};
State& state = *new State;  // Never destroyed, since calls come during exit too.

#define DECLARE(name, ...)                           \
  struct name {                                      \
    static constexpr const char* kName = "cl" #name; \
    using Signature = __VA_ARGS__;                   \
  };
LANEWISE_CL_FUNCTIONS(DECLARE)

template <class Function>
auto* real() {
  static void* const symbol = dlsym(dlopen(REAL_LIBRARY, RTLD_NOW), Function::kName);
  return reinterpret_cast<typename Function::Signature*>(symbol);
}

struct RealDevice {
  PlatformId platform;
  DeviceId id;
  std::intptr_t context_options[3];
};

RealDevice find_real_device() {
  Uint count = 0;
  real<GetPlatformIDs>()(0, nullptr, &count);
  std::vector<PlatformId> platforms(count);
  real<GetPlatformIDs>()(count, platforms.data(), nullptr);
  for (const Uint type : {DEVICE_TYPE_GPU, DEVICE_TYPE_ALL}) {
    for (const PlatformId platform : platforms) {
      if (DeviceId id; real<GetDeviceIDs>()(platform, type, 1, &id, nullptr) == 0) {
        return {platform, id, {CONTEXT_PLATFORM, reinterpret_cast<std::intptr_t>(platform), 0}};
      }
    }
  }
  std::abort();
}

const RealDevice& real_device() {
  static const RealDevice device = find_real_device();
  return device;
}

// Our handles of platforms and devices are their numbers plus one, and all stand for the real one.
int number_of(const void* handle) { return reinterpret_cast<std::intptr_t>(handle) - 1; }
auto to_real(auto argument) { return argument; }
PlatformId to_real(PlatformId) { return real_device().platform; }
DeviceId to_real(DeviceId) { return real_device().id; }
const DeviceId* to_real(const DeviceId*) { return &real_device().id; }
const std::intptr_t* to_real(const std::intptr_t*) { return real_device().context_options; }

template <class Function>
auto pass_on(Function, auto... arguments) {
  return real<Function>()(to_real(arguments)...);
}

template <class Handle>
void list(int first, Uint count, Uint room, Handle* handles, Uint* total) {
  for (Uint i = 0; i < std::min(count, room); ++i) {
    handles[i] = reinterpret_cast<Handle>(std::intptr_t{first} + i + 1);
  }
  if (total) *total = count;
}

void note_transfer(bool blocks, const void* host, Size bytes) {
  const auto* start = static_cast<const char*>(host);
  state.numbers["blocking transfers"] += blocks;
  state.numbers["unpinned transfers"] += std::ranges::none_of(state.mappings, [&](auto mapping) {
    return mapping.first <= start && start + bytes <= mapping.first + mapping.second;
  });
}

// The overloads of `answer` are the functions that do more than pass the call on.
auto answer(auto function, auto... arguments) { return pass_on(function, arguments...); }

Int answer(GetPlatformIDs, Uint room, PlatformId* ids, Uint* total) {
  if (state.platforms.empty()) return PLATFORM_NOT_FOUND_KHR;
  list(0, state.platforms.size(), room, ids, total);
  return 0;
}

Int answer(GetDeviceIDs, PlatformId platform, Ulong, Uint room, DeviceId* ids, Uint* total) {
  const auto devices = state.platforms.begin() + number_of(platform);
  if (*devices == 0) return DEVICE_NOT_FOUND;
  list(std::accumulate(state.platforms.begin(), devices, 0), *devices, room, ids, total);
  return 0;
}

Int answer(GetDeviceInfo call, DeviceId id, Uint name, Size room, void* value, Size* size) {
  const auto found = state.device_info.find({number_of(id), name});
  if (found == state.device_info.end()) return pass_on(call, id, name, room, value, size);
  const std::string& bytes = found->second;
  if (value && room < bytes.size()) return INVALID_VALUE;
  if (value) std::memcpy(value, bytes.data(), bytes.size());
  if (size) *size = bytes.size();
  return 0;
}

Mem answer(CreateBuffer call, Context context, Ulong flags, Size bytes, void* host, Int* code) {
  const Mem buffer = pass_on(call, context, flags, bytes, host, code);
  if (buffer) state.numbers["bytes held"] += state.buffers[buffer] = bytes;
  return buffer;
}

Int answer(ReleaseMemObject call, Mem buffer) {
  state.numbers["bytes held"] -= state.buffers.extract(buffer).mapped();
  return pass_on(call, buffer);
}

KernelId answer(CreateKernel call, Program program, const char* name, Int* code) {
  state.programs_with_kernels.insert(program);
  return pass_on(call, program, name, code);
}

// Like Mali's driver, it has no binary to give until a kernel has been created.
Int answer(GetProgramInfo call, Program program, auto... rest) {
  if (!state.programs_with_kernels.contains(program)) return INVALID_PROGRAM_EXECUTABLE;
  return pass_on(call, program, rest...);
}

Int answer(GetKernelWorkGroupInfo call, KernelId kernel, DeviceId id, Uint name, Size room,
           void* value, Size* size) {
  const Int code = pass_on(call, kernel, id, name, room, value, size);
  if (name == KERNEL_WORK_GROUP_SIZE) {
    Size& limit = *static_cast<Size*>(value);
    limit = std::min<Size>(limit, state.numbers["kernel limit"]);
  }
  return code;
}

Int answer(EnqueueNDRangeKernel call, Queue queue, KernelId kernel, Uint rank, const Size* offset,
           const Size* items, const Size* group, auto... rest) {
  const std::int64_t size = *group;
  // OpenCL 1.2 has only whole groups.
  if (size > state.numbers["launch limit"] || *items % size) return INVALID_WORK_GROUP_SIZE;
  state.numbers["largest group"] = std::max(state.numbers["largest group"], size);
  return pass_on(call, queue, kernel, rank, offset, items, group, rest...);
}

Int answer(EnqueueWriteBuffer call, Queue queue, Mem buffer, Uint blocks, Size offset, Size bytes,
           const void* host, auto... rest) {
  note_transfer(blocks, host, bytes);
  return pass_on(call, queue, buffer, blocks, offset, bytes, host, rest...);
}

Int answer(EnqueueReadBuffer call, Queue queue, Mem buffer, Uint blocks, Size offset, Size bytes,
           void* host, auto... rest) {
  note_transfer(blocks, host, bytes);
  return pass_on(call, queue, buffer, blocks, offset, bytes, host, rest...);
}

void* answer(EnqueueMapBuffer call, Queue queue, Mem buffer, Uint blocks, Ulong flags, Size offset,
             Size bytes, auto... rest) {
  void* const host = pass_on(call, queue, buffer, blocks, flags, offset, bytes, rest...);
  state.mappings[static_cast<char*>(host)] = bytes;
  return host;
}

Int answer(EnqueueUnmapMemObject call, Queue queue, Mem buffer, void* host, auto... rest) {
  state.mappings.erase(static_cast<char*>(host));
  return pass_on(call, queue, buffer, host, rest...);
}

template <class Function, class Result, class... Parameters>
Result entry(Parameters... arguments) {
  std::unique_lock lock(state.mutex, std::try_to_lock);
  if (!lock) {
    lock.lock();
    ++state.numbers["calls at once"];
  }
  ++state.numbers[Function::kName];
  if constexpr (std::is_same_v<Function, Finish>) {
    while (state.finish_is_held) std::this_thread::yield();
  }
  Failure& failure = state.failures[Function::kName];
  if (failure.times == 0) return answer(Function{}, arguments...);
  failure.times -= failure.times > 0;
  if constexpr (std::is_same_v<Result, Int>) {
    return failure.code;
  } else {
    *std::get<sizeof...(arguments) - 1>(std::tuple(arguments...)) = failure.code;
    return nullptr;
  }
}

}  // namespace

extern "C" {

// A macro cannot name the parameters of a function type, so the dynamic linker asks for each entry.
#define EXPORT(name, ...)                                       \
  static name::Signature* find_##name() { return entry<name>; } \
  [[gnu::ifunc("find_" #name)]] name::Signature cl##name;
LANEWISE_CL_FUNCTIONS(EXPORT)

std::int64_t* mock_number(const char* name) { return &state.numbers[name]; }

void mock_hold_finish(bool is_held) { state.finish_is_held = is_held; }

void mock_fail(const char* function, Int code, int times) {
  state.failures[function] = {code, times};
}

void mock_set_platforms(const int* devices, int count) {
  state.platforms.assign(devices, devices + count);
}

void mock_set_device_info(int device, Uint name, const char* bytes, int size) {
  state.device_info[{device, name}].assign(bytes, size);
}

#define EXPORT_VALUE(name, value) extern const std::int64_t mock_##name = value;
LANEWISE_CL_ERRORS(EXPORT_VALUE)
LANEWISE_CL_CONSTANTS(EXPORT_VALUE)
}
