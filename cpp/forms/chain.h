// Element-wise work, as a chain of kernels over a tile that stays in the cache. It is all of the
// map form, and how every other form reads and writes the types that its kernels do not.
#pragma once

#include <span>
#include <vector>

#include "forms/transfer.h"
#include "runtime/scratch.h"

namespace lanewise {

// Rows this short that lie apart, such as the RGB of RGBA pixels, are gathered to fill vectors.
inline constexpr Index kTinyRow = 4;

struct Stage {
  MapOp op;
  DType lane;
  Parameters parameters;
};
using Stages = std::vector<Stage>;

// Per-column coefficients, repeated so that several narrow rows can pass as one wide row. A task
// whose coefficients never change keeps one of these from tile to tile.
class RepeatedCoefficients {
 public:
  RepeatedCoefficients();
  Coefficients of(const MapTile& tile, int count, Index size, Index width, Index y_size);

 private:
  Scratch memory_;
  const Byte* source_ = nullptr;
  Index columns_ = 0;
  Coefficients repeated_{};
};

// Passes tiles through its stages, with a conversion wherever a kernel lacks the type that it is
// given. The first kernel may read, and the last write, any strides.
class MapChain {
 public:
  MapChain(const Target& target, DType x, std::span<const Stage> stages, DType y,
           bool streaming = false);

  // Whether the bits pass unchanged.
  bool copies() const { return links_.empty(); }
  // The size of the widest type between two kernels, or 0 if there is at most one.
  Index widest_between() const { return widest_between_; }

  // If `x` is in the cache already, `next_x` is the distance to the tile that will be needed next.
  void run(const Byte* x, Byte* y, StridedLoop rows, StridedLoop columns,
           Coefficients coefficients = {}, RepeatedCoefficients* kept = nullptr,
           Index next_x = 0) const;
  // For a chain with no coefficients: any loops, from the outside in, which it may rearrange.
  void run(const Byte* x, Byte* y, std::span<StridedLoop> loops) const;
  // Likewise, from one strided run to a dense one.
  void read(const Byte* x, Index stride, Index count, void* y) const {
    run(x, static_cast<Byte*>(y), {1, 0, 0}, {count, stride, y_size_});
  }
  // Likewise, from a dense tile.
  void write(const void* tile, const Destination& to) const;
  // Ends a task.
  void finish() const;

 private:
  struct Link {
    MapKernel kernel;
    Index x_size, y_size;
    std::array<Parameters, 3> parameters{};
    int coefficients = 0;
    Index coefficient_size = 0;
  };

  // These add links for elements of type `x`, and set that to the type which results.
  void add(const Stage& stage, DType& x, DType wanted);
  void convert(DType& x, DType y);
  // Adds one link for all the stages, if there is such a kernel.
  bool add_coded(std::span<const Stage> stages, DType x, DType y);
  // From bytes to bytes there are only 256 answers, so they are worked out now.
  void tabulate();

  static void apply(const Link& link, MapTile tile, RepeatedCoefficients* kept);

  const Target& target_;
  std::vector<Link> links_;
  std::vector<Byte> table_;
  Index x_size_, y_size_, widest_between_ = 0;
  Movers gather_, scatter_;
  bool streaming_;
};

}  // namespace lanewise
