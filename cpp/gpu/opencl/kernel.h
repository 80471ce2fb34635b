// A built OpenCL program with one kernel, and the launches of that kernel.
#pragma once

#include "gpu/device.h"
#include "gpu/opencl/driver.h"

namespace lanewise::gpu::cl {

class BuiltKernel : public Kernel {
 public:
  // Builds `program`. A failure carries the compiler's log.
  BuiltKernel(const Driver& driver, DeviceId device, Owned<Program> program,
              const std::string& options);

  Index max_group() const override { return max_group_; }
  std::string binary() const override;
  LaunchPtr prepare(std::vector<Binding> bindings, const std::string& values, Index groups,
                    Index group) const override;

 private:
  const Driver& driver_;
  Owned<Program> program_;
  Index max_group_;
};

// Has a kernel object to itself, which keeps its arguments from one run to the next.
class BoundKernel : public Launch {
 public:
  BoundKernel(const Driver& driver, Owned<KernelId> kernel, std::vector<Binding> bindings,
              const std::string& values, Index groups, Index group);

  // `releases` counts the buffers that the device has freed, since a new one may get the handle of
  // an old one. Only one thread may call this at a time.
  void enqueue(Queue queue, std::span<const Memory> slots, std::uint64_t releases);

 private:
  const Driver& driver_;
  Owned<KernelId> kernel_;
  std::vector<Binding> bindings_;
  Size group_, items_;
  std::vector<Mem> buffers_;  // As last set, or null.
  std::uint64_t releases_ = 0;
};

inline Mem to_mem(Memory memory) { return reinterpret_cast<Mem>(memory); }

}  // namespace lanewise::gpu::cl
