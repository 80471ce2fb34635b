#include "gpu/opencl/kernel.h"

#include <algorithm>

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

Owned<KernelId> create_kernel(const Driver& driver, Program program) {
  return driver.own(driver.CreateKernel(program, "run"), driver.ReleaseKernel);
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
  const Owned<KernelId> kernel = create_kernel(driver, built);
  max_group_ = static_cast<Index>(
      query<Size>(driver.GetKernelWorkGroupInfo, kernel.get(), device, KERNEL_WORK_GROUP_SIZE));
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

LaunchPtr BuiltKernel::prepare(std::vector<Binding> bindings, const std::string& values,
                               Index groups, Index group) const {
  refuse_if_forked();
  return std::make_shared<BoundKernel>(driver_, create_kernel(driver_, program_.get()),
                                       std::move(bindings), values, groups, group);
}

BoundKernel::BoundKernel(const Driver& driver, Owned<KernelId> kernel,
                         std::vector<Binding> bindings, const std::string& values, Index groups,
                         Index group)
    : driver_(driver),
      kernel_(std::move(kernel)),
      bindings_(std::move(bindings)),
      group_(group),
      items_(groups * group),
      buffers_(bindings_.size()) {
  driver.SetKernelArg(kernel_.get(), bindings_.size(), values.size(), values.data());
}

void BoundKernel::enqueue(Queue queue, std::span<const Memory> slots, std::uint64_t releases) {
  if (std::exchange(releases_, releases) != releases) std::ranges::fill(buffers_, nullptr);
  for (Uint i = 0; i < bindings_.size(); ++i) {
    const Mem buffer = to_mem(slots[bindings_[i].slot]);
    if (buffer && buffer == buffers_[i]) continue;
    buffers_[i] = nullptr;  // A call that fails leaves the argument unknown.
    driver_.SetKernelArg(kernel_.get(), i, sizeof buffer, &buffer);
    buffers_[i] = buffer;
  }
  driver_.EnqueueNDRangeKernel(queue, kernel_.get(), 1, nullptr, &items_, &group_, 0, nullptr,
                               nullptr);
}

}  // namespace lanewise::gpu::cl
