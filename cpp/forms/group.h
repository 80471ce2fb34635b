// Fusion: several steps run one after another on a tile, whose intermediates stay in the cache.
#pragma once

#include "runtime/nest.h"
#include "runtime/program.h"

namespace lanewise {

// The steps for tiles of one shape. Their slots are scratch, the group's arrays, and those arrays
// again one tile further on, which steps may only prefetch.
struct TileProgram {
  std::vector<StepPtr> steps;
  std::vector<Operand> arrays;  // Where each would start for tile 0, if that had this shape.
};

// Tiles at the ends of a loop may be shorter, or may meet a window's padding.
struct GroupLoop {
  std::vector<Index> changes;  // The tiles whose shape is not that of the one before.
  std::vector<Index> strides;  // From a tile to the next, in each array.
};

struct GroupSchedule {
  Nest nest;  // It counts tiles.
  std::vector<GroupLoop> loops;
  std::vector<TileProgram> programs;  // For each combination of shapes, in C order.
  Index scratch_bytes;
};

StepPtr make_group(GroupSchedule schedule);

}  // namespace lanewise
