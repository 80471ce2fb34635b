// The window form: pooling over up to three axes, here called depth, height and width in memory
// order, with any number of channels inside them.
#pragma once

#include <array>
#include <optional>

#include "forms/chain.h"
#include "forms/window_axis.h"
#include "runtime/nest.h"
#include "runtime/program.h"

namespace lanewise {

struct WindowSchedule {
  Operand x, y;
  std::optional<Operand> indices;
  // Over the outputs. Its last five loops are planes, depth (tile 1), height, width and channels.
  // kExtra walks the indices; the axes, not the nest, walk `x` along depth, height and width.
  Nest nest;
  std::array<WindowAxis, 3> axes;
  Fold fold;  // kMax, or kSum for an average, or kSumSquares for a root mean square.
  DType lane;
  Stages reads, writes;  // What elements pass through on their way to the lanes, and results to y.
  Index zero_point;      // Of integers that are averaged.
  bool exclude_padding;
  // Fold down the depth and height into scratch rows first, then along those. Otherwise one pass
  // reads the input, which needs no converting, and the window has one tap in depth.
  bool separable;
  // A vector holds neighbouring outputs of a row, and any scratch rows have neutral margins in
  // place of padding. Otherwise it holds the channels of one output.
  bool flat;
  Index picked;  // The pixels that such a vector holds, if they have channels and lie a step apart.
  bool prefetch;
};

StepPtr make_window(const Target& target, WindowSchedule schedule);

}  // namespace lanewise
