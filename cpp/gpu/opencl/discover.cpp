#include "gpu/opencl/discover.h"

#include <algorithm>
#include <cstdio>

#include "gpu/fork.h"
#include "gpu/opencl/device.h"

namespace lanewise::gpu::cl {
namespace {

// Pointers in half of the 256 bytes that any device takes as arguments.
constexpr Index kMaxBuffers = 16;

// Asks for a count and then for the list. Having none is reported as the error `none`.
template <class T, class Getter, class... Subject>
std::vector<T> list(const Getter& get, Int none, Subject... subject) {
  Uint count = 0;
  const Int code = get.unchecked(subject..., 0, nullptr, &count);
  if (code && code != none) fail(get.name, code);
  std::vector<T> items(code ? 0 : count);
  if (!items.empty()) get(subject..., count, items.data(), nullptr);
  return items;
}

// Throws if the device cannot be used.
Properties describe(const Driver& cl, PlatformId platform, DeviceId id) {
  const auto text = [&](Uint name) { return query<std::string>(cl.GetDeviceInfo, id, name); };
  const auto word = [&](Uint name) { return query<Uint>(cl.GetDeviceInfo, id, name); };
  const auto amount = [&](Uint name) {
    return static_cast<Index>(
        std::min<Ulong>(query<Ulong>(cl.GetDeviceInfo, id, name), PTRDIFF_MAX));
  };

  const std::string name = text(DEVICE_NAME), version = text(DEVICE_VERSION);
  int major = 0, minor = 0;
  if (std::sscanf(version.c_str(), "OpenCL %d.%d", &major, &minor) != 2 ||
      std::pair(major, minor) < std::pair(1, 2)) {
    throw std::runtime_error(name + " has " + version + ", and 1.2 is needed");
  }
  if (!word(DEVICE_AVAILABLE)) throw std::runtime_error(name + " is not available");
  if (!word(DEVICE_COMPILER_AVAILABLE)) throw std::runtime_error(name + " has no compiler");

  std::vector<Size> max_items(std::max<Uint>(word(DEVICE_MAX_WORK_ITEM_DIMENSIONS), 1));
  cl.GetDeviceInfo(id, DEVICE_MAX_WORK_ITEM_SIZES, max_items.size() * sizeof(Size),
                   max_items.data(), nullptr);
  const Size max_group = query<Size>(cl.GetDeviceInfo, id, DEVICE_MAX_WORK_GROUP_SIZE);
  const Ulong type = query<Ulong>(cl.GetDeviceInfo, id, DEVICE_TYPE);
  const std::string extensions = text(DEVICE_EXTENSIONS);
  const auto has = [&](const char* extension) {
    return extensions.find(extension) != std::string::npos;
  };
  const bool is_nvidia = has("cl_nv_device_attribute_query") &&
                         text(DEVICE_VENDOR).starts_with("NVIDIA") && version.ends_with("CUDA");
  return {
      .name = name,
      .vendor = text(DEVICE_VENDOR),
      .driver = text(DRIVER_VERSION) + " (" +
                query<std::string>(cl.GetPlatformInfo, platform, PLATFORM_VERSION) + ")",
      .kind = type & DEVICE_TYPE_CPU   ? "cpu"
              : type & DEVICE_TYPE_GPU ? "gpu"
                                       : "accelerator",
      .compute_units = word(DEVICE_MAX_COMPUTE_UNITS),
      .memory = amount(DEVICE_GLOBAL_MEM_SIZE),
      .max_allocation = amount(DEVICE_MAX_MEM_ALLOC_SIZE),
      .max_group = static_cast<Index>(std::min(max_group, max_items[0])),
      .local_memory = amount(DEVICE_LOCAL_MEM_SIZE),
      .max_buffers = kMaxBuffers,
      .max_binding = amount(DEVICE_MAX_MEM_ALLOC_SIZE),
      .binding_alignment = 0,
      .shares_memory = word(DEVICE_HOST_UNIFIED_MEMORY) != 0,
      .nvidia_generation =
          is_nvidia ? static_cast<int>(word(DEVICE_COMPUTE_CAPABILITY_MAJOR_NV)) : 0,
      .has_float64 = has("cl_khr_fp64"),
      .has_int64 = text(DEVICE_PROFILE) != "EMBEDDED_PROFILE" || has("cles_khr_int64"),
  };
}

}  // namespace

Discovery discover(const std::string& library) {
  refuse_if_forked();
  Discovery found;
  std::shared_ptr<const Driver> cl;
  std::vector<PlatformId> platforms;
  found.attempt([&] {
    cl = std::make_shared<Driver>(library);
    found.is_loaded = true;
    platforms = list<PlatformId>(cl->GetPlatformIDs, PLATFORM_NOT_FOUND_KHR);
    if (platforms.empty()) throw std::runtime_error(library + " found no driver");
  });
  for (const PlatformId platform : platforms) {
    std::vector<DeviceId> ids;
    found.attempt([&] {
      ids = list<DeviceId>(cl->GetDeviceIDs, DEVICE_NOT_FOUND, platform, DEVICE_TYPE_ALL);
      if (!ids.empty()) return;
      throw std::runtime_error(query<std::string>(cl->GetPlatformInfo, platform, PLATFORM_NAME) +
                               " has no device");
    });
    for (const DeviceId id : ids) {
      found.attempt([&] {
        found.devices.push_back(make_device(std::make_shared<Driver>(library), platform, id,
                                            describe(*cl, platform, id)));
      });
    }
  }
  return found;
}

}  // namespace lanewise::gpu::cl
