#include "gpu/opencl/kernel.h"

#include "gpu/fork.h"

namespace lanewise::gpu::cl {
namespace {

// A build that never began may have no log, and that must not hide why it failed.
std::string build_log(const Driver& driver, Program program, DeviceId device) {
  try {
    return query<std::string>(driver.GetProgramBuildInfo, program, device, PROGRAM_BUILD_LOG);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

}  // namespace

BuiltKernel::BuiltKernel(const Driver& driver, DeviceId device, Owned<Program> program,
                         const std::string& options)
    : driver_(driver), program_(std::move(program)) {
  const Program built = program_.get();
  const auto& build = driver.BuildProgram;
  if (const Int code = build.unchecked(built, 1, &device, options.c_str(), nullptr, nullptr)) {
    fail(build.name, code, "\n" + build_log(driver, built, device));
  }
  kernel_ = driver.own(driver.CreateKernel(built, "run"), driver.ReleaseKernel);
  max_group_ = static_cast<Index>(
      query<Size>(driver.GetKernelWorkGroupInfo, kernel_.get(), device, KERNEL_WORK_GROUP_SIZE));
}

// Mali compiles a program only when its kernel is created, which the constructor has done.
std::string BuiltKernel::binary() const {
  refuse_if_forked();
  std::string bytes(query<Size>(driver_.GetProgramInfo, program_.get(), PROGRAM_BINARY_SIZES), 0);
  char* target = bytes.data();
  if (!bytes.empty()) {
    driver_.GetProgramInfo(program_.get(), PROGRAM_BINARIES, sizeof target, &target, nullptr);
  }
  return bytes;
}

void BuiltKernel::enqueue(Queue queue, const Launch& launch, std::span<const Memory> slots) {
  Uint position = 0;
  for (const int slot : launch.slots) {
    const Mem buffer = to_mem(slots[slot]);
    driver_.SetKernelArg(kernel_.get(), position++, sizeof buffer, &buffer);
  }
  values_.resize(launch.values.size());
  for (std::size_t i = 0; i < values_.size(); ++i, ++position) {
    const std::string& value = launch.values[i];
    if (value == values_[i]) continue;
    values_[i].clear();  // A call that fails leaves the argument unknown.
    driver_.SetKernelArg(kernel_.get(), position, value.size(), value.data());
    values_[i] = value;
  }
  const Size group = launch.group, items = launch.groups * group;
  driver_.EnqueueNDRangeKernel(queue, kernel_.get(), 1, nullptr, &items, &group, 0, nullptr,
                               nullptr);
}

}  // namespace lanewise::gpu::cl
