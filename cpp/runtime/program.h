// A program is a list of steps whose every decision has been made. It binds memory only when run.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "runtime/dtype.h"
#include "runtime/scratch.h"

namespace lanewise {

// The addresses of one run: the workspace for intermediates, then the program's arrays.
using Slots = Byte* const*;

struct Operand {
  int slot;
  Index offset;
  DType type;
  // An operand that is in the cache already has a step fetch this slot's memory in its place.
  int lead = 0;

  // How far to prefetch.
  Index ahead(Slots slots, Index usual) const {
    const auto address = [](Byte* p) { return reinterpret_cast<std::intptr_t>(p); };
    return lead ? address(slots[lead]) - address(in(slots)) : usual;
  }
  Byte* in(Slots slots) const { return slots[slot] + offset; }
  Index size() const { return size_of(type); }
};

// Immutable, so that several threads may run one step at once.
class Step {
 public:
  virtual ~Step() = default;
  virtual void run(Slots slots) const = 0;
};

using StepPtr = std::shared_ptr<Step>;

// Memory for intermediates that outlives a run. All the programs of one plan share it.
struct Workspace {
  std::mutex mutex;
  Buffer buffer;
};

class Program {
 public:
  // Without a workspace to keep, each run borrows scratch.
  Program(std::vector<StepPtr> steps, Index workspace_bytes, std::shared_ptr<Workspace> kept)
      : steps_(std::move(steps)), workspace_bytes_(workspace_bytes), kept_(std::move(kept)) {}

  // Fills in slots[0].
  void run(Byte** slots) const;

 private:
  std::vector<StepPtr> steps_;
  Index workspace_bytes_;
  std::shared_ptr<Workspace> kept_;
};

}  // namespace lanewise
