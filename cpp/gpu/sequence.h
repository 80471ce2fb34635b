// A GPU's counterpart of a program: launches whose every decision has been made.
#pragma once

#include "gpu/pool.h"
#include "runtime/program.h"

namespace lanewise::gpu {

// Slots are the caller's buffers, then the constants, then scratch. Scratch is borrowed from the
// pool for each run, so a sequence at rest holds no memory for it.
class Sequence {
 public:
  Sequence(Pool& pool, std::vector<LaunchPtr> launches, std::vector<BufferPtr> constants,
           std::vector<Index> scratch_bytes, bool flushes)
      : pool_(pool),
        launches_(std::move(launches)),
        constants_(std::move(constants)),
        scratch_bytes_(std::move(scratch_bytes)),
        flushes_(flushes) {}

  Pool& pool() const { return pool_; }
  // Returns once the work is submitted. A buffer that no launch names may be null.
  void run(std::span<const BufferPtr> buffers) const;

 private:
  Pool& pool_;
  std::vector<LaunchPtr> launches_;
  std::vector<BufferPtr> constants_;
  std::vector<Index> scratch_bytes_;
  bool flushes_;
};

// Dense memory of a CPU program.
struct HostBytes {
  Operand start;
  Index bytes;
};

// A step of a CPU program that sends its inputs to the device and waits for the results.
StepPtr make_round_trip(std::shared_ptr<Sequence> sequence, std::vector<HostBytes> inputs,
                        std::vector<HostBytes> results);

}  // namespace lanewise::gpu
