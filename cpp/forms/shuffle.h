// Makes many dense blocks from as many others, all in the same way: long runs are copied, and what
// lies between them is picked from the input a vector at a time.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "forms/picks.h"
#include "runtime/function_ref.h"

namespace lanewise {

class Shuffle {
 public:
  // Where an output comes from, and how many from it on lie side by side there.
  struct Origin {
    Index input, run;
  };
  static constexpr Index kFill = -1;  // The input of an output that takes the constant.

  // The blocks have `inputs` and `outputs` elements, of the size of the lanes. Gives nothing if
  // that would take too many moves.
  static std::optional<Shuffle> plan(const Kernels& kernels, Index inputs, Index outputs,
                                     FunctionRef<Origin(Index)> origin_of, const std::string& fill);

  // `loops` go over the blocks, from the outside in.
  void run(const Byte* x, Byte* y, std::span<const StridedLoop> loops) const;

 private:
  struct Move {
    Index x, y, count;
    std::optional<PickTable> table;  // None for a run.
  };

  Shuffle(const Kernels& kernels, Index inputs, const std::string& fill);
  Move pick(Index y, Index most, FunctionRef<Origin(Index)> origin_of) const;
  void run_moves(const Byte* x, Byte* y, StridedLoop blocks) const;

  const Kernels& kernels_;
  MapKernel copy_;
  Index inputs_;
  std::string fill_;
  std::vector<Move> moves_;
};

}  // namespace lanewise
