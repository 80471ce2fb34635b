// What a GPU API must provide. A device does its work in the order that it was given, so memory may
// be handed to new work as soon as the old has been submitted. Any thread may call any function.
#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/types.h"

namespace lanewise::gpu {

// Leaves the device usable. Every other failure is a plain std::runtime_error.
struct OutOfMemory : std::runtime_error {
  using runtime_error::runtime_error;
};

struct Properties {
  std::string name, vendor, driver;
  std::string kind;     // "gpu", "accelerator" or "cpu"
  Index compute_units;  // Or 0, if the driver does not tell.
  Index memory, max_allocation, max_group, local_memory;
  Index max_buffers;  // For one kernel.
  // A kernel sees this much of a buffer, from a start that is a multiple of the alignment.
  Index max_binding, binding_alignment;
  bool shares_memory;     // With the CPU.
  int nvidia_generation;  // The major compute capability, or 0.
  bool has_float64, has_int64;
};

// An API's handle to an allocation.
enum class Memory : std::uintptr_t {};

// What a kernel sees as one buffer. `start` is zero unless the buffer is more than `max_binding`.
struct Binding {
  int slot;
  Index start;
};

// A kernel with all of its arguments decided, save which memory is in each slot.
class Launch {
 public:
  virtual ~Launch() = default;
};
using LaunchPtr = std::shared_ptr<Launch>;

class Kernel {
 public:
  virtual ~Kernel() = default;
  // May be less than the device's, if the kernel takes many registers.
  virtual Index max_group() const = 0;
  // What Device::load takes. Empty if the driver has none to give.
  virtual std::string binary() const = 0;
  // A kernel's arguments are the buffers, and then one struct with the bytes of `values`.
  virtual LaunchPtr prepare(std::vector<Binding> bindings, const std::string& values, Index groups,
                            Index group) const = 0;
};

class Device {
 public:
  virtual ~Device() = default;
  virtual const Properties& properties() const = 0;

  virtual Memory allocate(Index bytes) = 0;
  virtual void release(Memory memory) noexcept = 0;  // Never waits.
  // Returns once `source` may change, which can be before the bytes arrive.
  virtual void write(Memory target, std::span<const Byte> source) = 0;
  virtual void read(Memory source, std::span<Byte> target) = 0;
  virtual void copy(Memory source, Memory target, Index bytes) = 0;

  virtual std::shared_ptr<Kernel> compile(const std::string& source,
                                          const std::string& options) = 0;
  virtual std::shared_ptr<Kernel> load(const std::string& binary, const std::string& options) = 0;

  // Queues the launches, with no other thread's between them, and does not wait.
  virtual void submit(std::span<const LaunchPtr> launches, std::span<const Memory> slots) = 0;
  // Without this, a driver may hold queued work back until someone waits for it.
  virtual void flush() = 0;
  virtual void finish() = 0;
  // The last call, for a device with a thread that must stop before the driver's static
  // destructors.
  virtual void retire() noexcept {}
};

}  // namespace lanewise::gpu
