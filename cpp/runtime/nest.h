// A nest of strided loops, cut into tiles. Ranks and layouts are gone by the time one is built.
#pragma once

#include <algorithm>
#include <array>
#include <stdexcept>
#include <vector>

#include "common/types.h"
#include "runtime/thread_pool.h"

namespace lanewise {

// A nest walks a step's input, its output, and two more things that each form chooses.
enum Walk { kX, kY, kExtra, kOther };
using Strides = std::array<Index, 4>;

struct Loop {
  Index extent, tile;
  Strides stride;

  Index tiles() const { return (extent + tile - 1) / tile; }
};

// NumPy's 64 axes, and the loops of extent 1 that a form adds.
inline constexpr int kMaxLoops = 72;

// One tile of a nest. Loops are numbered from the inside, as in Python: -1 is the innermost.
class Tile {
 public:
  Tile(const std::vector<Loop>& loops, Index number)
      : end_(loops.data() + loops.size()), rank_(static_cast<int>(loops.size())) {
    for (int i = -1; i >= -rank_; --i) {
      const Loop& loop = end_[i];
      Index start = 0;
      if (number > 0) {
        start = number % loop.tiles() * loop.tile;
        number /= loop.tiles();
      }
      starts_[rank_ + i] = 0;
      if (start > 0) move(i, start);
    }
  }

  Index start(int i) const { return starts_[rank_ + i]; }
  Index size(int i) const { return std::min(end_[i].tile, end_[i].extent - start(i)); }
  Index stride(int i, Walk walk) const { return end_[i].stride[walk]; }
  Index offset(Walk walk) const { return offsets_[walk]; }

  void advance() {
    for (int i = -1; i >= -rank_; --i) {
      if (start(i) + end_[i].tile < end_[i].extent) return move(i, end_[i].tile);
      move(i, -start(i));
    }
  }

 private:
  void move(int i, Index by) {
    starts_[rank_ + i] += by;
    for (const Walk walk : {kX, kY, kExtra, kOther}) offsets_[walk] += by * stride(i, walk);
  }

  const Loop* end_;
  int rank_;
  Strides offsets_{};
  std::array<Index, kMaxLoops> starts_;
};

class Nest {
 public:
  Nest() = default;
  // `loops` go from the outside in. A thread takes `grain` tiles at a time.
  Nest(std::vector<Loop> loops, Index grain) : loops_(std::move(loops)), grain_(grain) {
    if (std::ssize(loops_) > kMaxLoops || grain < 1) throw std::logic_error("bad loop nest");
    for (const Loop& loop : loops_) {
      if (loop.extent < 1 || loop.tile < 1) throw std::logic_error("empty loop");
      tiles_ *= loop.tiles();
    }
  }

  int rank() const { return static_cast<int>(loops_.size()); }
  const Loop& loop(int i) const { return loops_.end()[i]; }
  Index tiles() const { return tiles_; }
  Index grain() const { return grain_; }
  Tile tile(Index number) const { return Tile(loops_, number); }

  template <class Body>
  void for_each(Index begin, Index end, Body body) const {
    if (begin == end) return;
    for (Tile t = tile(begin); body(std::as_const(t)), ++begin < end;) t.advance();
  }

  template <class Body>
  void for_each(Body body) const {
    for_each(0, tiles_, body);
  }

  // Calls task(begin, end) for runs of tiles, on several threads.
  template <class Task>
  void share(const Task& task) const {
    tiles_ <= grain_ ? task(0, tiles_) : parallel_for(tiles_, grain_, task);
  }

 private:
  std::vector<Loop> loops_;
  Index grain_ = 1;
  Index tiles_ = 1;
};

}  // namespace lanewise
