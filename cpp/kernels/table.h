// What each target offers the loop forms: kernels that work on one tile, and their arguments.
// There is a set of them for each type of lane, and coefficients and results have that type.
// A kernel never allocates or starts threads, and touches only the elements that it is given.
//
// Fields named `ahead` are prefetch distances: the bytes from an element to one needed soon after.
#pragma once

#include "common/types.h"

namespace lanewise {

// Map: y = f(x), over rows whose elements are dense. `y` may be `x`.

enum class MapOp {
  kConvert,
  kClip,
  kLookUp,            // Byte x of the coefficients.
  kOffset,            // x + a, which wraps. All that follow are for floats.
  kDequantize,        // (x - a) * b
  kQuantize,          // rint(x / d) + c, from a to b, and c for NaN. Its type is an integer
  kQuantizeChannels,  // The same, with c and d in coefficients 0 and 1.
  kDivide,            // x / a
  kScale,             // x * coefficient
  // (x - coefficient 0) * coefficient 1 + coefficient 2, and then one of the activations that
  // networks put after batch norm. Any other is a stage of its own.
  kAffineClip,
  kAffineHardSwish,
  kAffineLeakyRelu,
  kAffineSilu,
  kAffineDivide,  // (x - coefficient 0) / coefficient 1 + coefficient 2
  kAbs,
  kElu,
  kGelu,
  kHardSwish,
  kLeakyRelu,
  kLinear,
  kSigmoid,
  kSilu,
  kSoftplus,
  kSqrt,
  kSquare,
  kTanh,
};

// A parameter, for lanes of either kind.
struct Number {
  double real = 0;
  std::int64_t whole = 0;
};

struct Parameters {
  Number a, b, c, d;
};

struct Coefficients {
  enum Spread { kPerTile, kPerRow, kPerColumn };
  const Byte* values;
  Index spacing;  // Elements from coefficient 0 of a row or column to its coefficient 1.
  Spread spread;
};

struct MapTile {
  const Byte* x;
  Index x_stride;
  Byte* y;
  Index y_stride;
  Index rows, columns;
  const Parameters* parameters;
  Coefficients coefficients;
  bool streaming;  // `y` will leave the cache before anyone reads it.
  Index x_ahead, y_ahead;
};

using MapKernel = void (*)(const MapTile&);

// Pointwise: y = f(a, b, c), over rows whose elements are dense. `y` may be any operand. A truth is
// a byte, or beside 64-bit lanes an int64. Any but 0 is true, and a comparison gives 0 or 1.

enum class Formula {
  kAdd,
  kSubtract,
  kMultiply,
  kMinimum,
  kMaximum,
  kLess,
  kLessEqual,
  kEqual,
  kNotEqual,
  kWhere,   // b if the truth a, and otherwise c.
  kDivide,  // This and all that follow are for floats.
  kMultiplyAdd,
  kExpBelow,  // e^(a - b) for a <= b.
  kReciprocal,
  kExp,
  kLog,
  kErf,
  kSin,
  kCos,
  kFloor,
  kCeil,
  kRint,
};

inline constexpr int kMaxOperands = 3;

struct PointwiseTile {
  struct {
    const Byte* data;
    Index stride, ahead;
  } x[kMaxOperands];
  Byte* y;
  Index y_stride, y_ahead;
  Index rows, columns;
  bool streaming;
};

using PointwiseKernel = void (*)(const PointwiseTile&);

// Softmax: of dense rows. Their exponentials wait in `powers`, which may be `x` or `y`.
struct SoftmaxTile {
  const Byte* x;
  Byte *powers, *y;
  Index x_stride, powers_stride, y_stride;
  Index rows, columns;
  Index x_ahead, y_ahead;
};

using SoftmaxKernel = void (*)(const SoftmaxTile&);

// Weigh: a kScale by rows, times `gamma` by columns; or an Affine, times `gamma` and plus `beta`.
struct WeighTile {
  MapTile map;
  const Byte *gamma, *beta;
};

using WeighKernel = void (*)(const WeighTile&);

// Transpose: the dense rows of `x` become the columns of `y`, whose own rows are dense.
struct TransposeTile {
  const Byte* x;
  Index x_stride;
  Byte* y;
  Index y_stride;
  Index rows, columns;
  Index x_ahead;
  StridedLoop batches;
};

// It declines, with false, a tile that would leave its vectors mostly empty.
using TransposeKernel = bool (*)(const TransposeTile&);

// Reduce: a fold turns many values into a state of one or two lanes.

enum class Fold {
  kSum,
  kSumSquares,
  kProduct,
  kCompensatedProduct,  // A float, and what rounding has taken from it.
  kScaledProduct,       // A float, and the integer power of two that scales it.
  kMin,
  kMax,
  kArgMin,      // The value, and its integer position.
  kArgMax,      // Likewise.
  kDeviations,  // The sum of x - pivot, and of its squares.
};

// The most values that a float lane may add up before they join a wider total or a tree.
inline constexpr Index kMaxChain = 128;
// Independent totals that a kernel keeps, to cover the latency of an addition.
inline constexpr int kChains = 4;
// Rows that a fold across reads side by side: enough to make up for reloading its totals, and few
// enough for the prefetcher to follow and for one cache set to hold.
inline constexpr Index kStreams = 8;

// Along the dense run, an output's values are adjacent and `stride` parts the outputs. Across it,
// the outputs are adjacent and `stride` parts an output's values.
enum class Direction { kAlong, kAcross };

struct FoldTile {
  const Byte* x;
  Index batches, batch_stride;
  Index outputs;  // In each batch. Results and pivots are dense over batches and outputs.
  Index length;
  Index stride;
  Index ahead;
  bool reread;  // The tile is in the cache already, and `ahead` leads to the next.
  const Byte* pivots;
  Byte* results;
  Index part_spacing;  // Elements from a result's first part to its second.
};

using FoldKernel = void (*)(const FoldTile&);

// How to make one vector from two, the second of which starts `gap` elements after the first.
// `lanes` has an integer for each lane of the result, for the first vector and then for the second:
// the lane to take from it, or -1.
struct Picks {
  const Byte* lanes;
  Index gap;
};

// Shuffle: writes the first `stored` lanes of a picked vector for each block. A lane that neither
// vector gives is that of `fill`.
struct ShuffleTile {
  const Byte* x;
  Byte* y;
  StridedLoop blocks;
  Picks picks;
  const Byte* fill;
  Index loaded, stored;
};

// Window: each element of a dense row of `y` folds a grid of taps, which moves along `x` with it.

struct Taps {
  Index count, stride;
  Index position_step;  // Of kArgMax.
  Index
      fresh;  // How many of the last ones no earlier output has read, and so are worth a prefetch.
};

// The largest step, in elements, that a window can take from one output to the next.
inline constexpr int kMaxWindowStep = 4;
// A narrower vector would hold too few pixels to repay picking them.
inline constexpr int kLeastPickingLanes = 8;

struct WindowTile {
  const Byte* x;
  Byte* y;
  StridedLoop loops[3];  // Over the rows, outermost first.
  Index length;
  // A kernel that picks folds two vectors as if the step were 1, keeps `picked` of their lanes, and
  // moves on by `step` times as many.
  Picks picks;
  Index picked, step;
  Taps outer;
  // With a step over 1 there are at most kMaxChain taps in all. Unless these are adjacent and no
  // fewer than the step, up to a step's worth of elements is read past each row.
  Taps inner;
  // Sums are divided by `divisor`, times the column's own if there are any, and then rooted.
  // Integers first lose `zero_point` for each tap. They round to even, and gain `y_zero_point`.
  Number divisor;
  const Byte* column_divisors;
  bool root;
  Index zero_point, y_zero_point;
  // kArgMax adds `position` to every tap's. Positions lie these many bytes after their values.
  Index position, x_part_offset, y_part_offset;
  Index x_ahead, y_ahead;
};

using WindowKernel = void (*)(const WindowTile&);

// One that takes a step, picks, reads positions or narrows its result loads whole vectors even from
// a row that is shorter, so such a row must be in scratch.
struct WindowVariant {
  Fold fold;
  DType x, y;
  int step;
  bool reads_positions;  // `x` is the result of an earlier kArgMax.
  bool picks = false;    // Pixels of several channels, at a step. It has few taps.
};

// Strip: pools planes of dense rows with a square window, padding and all.

struct StripAxis {
  Index extent;  // Of the input. Planes have fewer than 2^30 elements.
  Index before;
  Index counted_begin, counted_end;  // The input positions that count towards an average.
  Index begin = 0, end = 0;          // The outputs to compute.
};

struct StripTile {
  const Byte* x = nullptr;  // The start of the first plane, as are the next two.
  Byte* y = nullptr;
  Byte* indices = nullptr;
  Index planes;
  Index x_plane, y_plane, index_plane;
  Index x_row, y_row, index_row;
  Index index_size;
  StripAxis rows, columns;
  Index zero_point;  // Of integers that are averaged.
  Index x_ahead = 0, y_ahead = 0, index_ahead = 0;
};

using StripKernel = void (*)(const StripTile&);

// Turns positions into indices: base + row * row_step + column * column_step + position.
struct IndexTile {
  const Byte* positions;  // As the second part of a fold's state.
  Index position_spacing;
  Byte* y;
  Index y_stride;
  Index rows, columns;
  Index base, row_step, column_step;
};

using IndexKernel = void (*)(const IndexTile&);

// Each look-up gives null for a combination that is not built. targets/natives.h says which are.
struct Kernels {
  DType lane;
  Index lanes;
  MapKernel (*map)(MapOp, DType x, DType y);
  // A map after a kDequantize and, if `y` is an integer type, before a kQuantize. Its tile has the
  // parameters of the map, and then of those two.
  MapKernel (*coded_map)(MapOp, DType x, DType y);
  // Operand i has one value for each row if bit i of `scalars` is set. Those have the lanes' type,
  // and other numbers have `stored`.
  PointwiseKernel (*pointwise)(Formula, unsigned scalars, DType stored);
  SoftmaxKernel (*softmax)(bool takes_log);
  WeighKernel (*weigh)(DType x, bool centres);
  TransposeKernel (*transpose)(DType x);
  FoldKernel (*fold)(Fold, Direction, DType x);
  WindowKernel (*window)(const WindowVariant&);
  StripKernel (*strip)(Fold, DType x, Index taps, Index step, Index width);
  IndexKernel (*index)(DType y);
  void (*shuffle)(const ShuffleTile&);
  // factors = 1 / max(sqrt(squares), least_norm), or 0 for 1 / 0. Says whether any of those norms
  // was outside [kLeastSoundNorm, infinity), where squares lose the answer. Null for integers.
  bool (*inverse_norms)(const Byte* squares, Byte* factors, Index count, double least_norm);
  // Reads all of `source` and writes all of `sink`, to measure what memory allows.
  void (*touch)(const Byte* source, Index source_bytes, Byte* sink, Index sink_bytes,
                bool streaming);
  // Makes this thread's streaming stores visible to others.
  void (*finish_streams)();
};

// An instruction set.
struct Target {
  const char* name;
  const Kernels* (*kernels)(DType lane);
  // Converts as `astype` does, or swaps bytes. To or from a 16-bit float takes a kConvert too: then
  // `y` may be one if `x` is float64, and the result is a float32 that will round to it rightly.
  MapKernel (*cast)(DType x, DType y);
};

// Squares that underflow are nothing beside a total of this one's square.
template <class T>
inline constexpr T kLeastSoundNorm = sizeof(T) == sizeof(float) ? 0x1p-40 : 0x1p-470;

}  // namespace lanewise
