// A built OpenCL program and its one kernel.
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

  // A kernel's arguments are shared state, so only one thread may call this at a time.
  void enqueue(Queue queue, const Launch& launch, std::span<const Memory> slots);

 private:
  const Driver& driver_;
  Owned<Program> program_;
  Owned<KernelId> kernel_;
  Index max_group_;
  std::vector<std::string> values_;  // As last set, so that a repeated launch sets only buffers.
};

inline Mem to_mem(Memory memory) { return reinterpret_cast<Mem>(memory); }

}  // namespace lanewise::gpu::cl
