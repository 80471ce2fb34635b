#include "forms/shuffle.h"

#include <algorithm>

#include "forms/transfer.h"
#include "runtime/nest.h"

namespace lanewise {
namespace {

// Each move takes a microsecond to plan, and a pass of its own over the blocks.
constexpr std::size_t kMaxMoves = 48;
// A run of this many vectors repays the start of a copy.
constexpr Index kLeastRun = 3;
// The blocks that go through all the moves together stay in L1, unless they are fewer than this.
constexpr Index kBatchBytes = 12 << 10;
constexpr Index kLeastBatch = 8;

}  // namespace

Shuffle::Shuffle(const Kernels& kernels, Index inputs, const std::string& fill)
    : kernels_(kernels),
      copy_(kernels.map(MapOp::kConvert, kernels.lane, kernels.lane)),
      inputs_(inputs) {
  for (Index i = 0; i < kernels.lanes; ++i) fill_ += fill;
}

std::optional<Shuffle> Shuffle::plan(const Kernels& kernels, Index inputs, Index outputs,
                                     FunctionRef<Origin(Index)> origin_of,
                                     const std::string& fill) {
  Shuffle shuffle(kernels, inputs, fill);
  std::vector<Move>& moves = shuffle.moves_;
  for (Index y = 0; y < outputs; y += moves.back().count) {
    if (moves.size() == kMaxMoves) return std::nullopt;
    const auto [x, run] = origin_of(y);
    if (x != kFill && run >= kLeastRun * kernels.lanes) {
      moves.push_back({x, y, run - run % kernels.lanes, std::nullopt});
    } else {
      moves.push_back(shuffle.pick(y, std::min(kernels.lanes, outputs - y), origin_of));
    }
  }
  // Runs go first, since their kernel prefetches the lines that the other moves then touch.
  std::ranges::stable_partition(moves, [](const Move& move) { return !move.table; });
  return shuffle;
}

// Takes as many outputs from `y` on as two vectors of the input can give.
Shuffle::Move Shuffle::pick(Index y, Index most, FunctionRef<Origin(Index)> origin_of) const {
  const Index lanes = kernels_.lanes, last_start = std::max<Index>(inputs_ - lanes, 0);
  std::vector<Index> sources;
  // The first vector starts at `low`, and the second ends at `high`.
  Index low = last_start, high = 0;
  while (std::ssize(sources) < most) {
    sources.push_back(origin_of(y + std::ssize(sources)).input);
    if (sources.back() == kFill) continue;
    const Index from = std::min(low, sources.back()), to = std::max(high, sources.back() + 1);
    const auto is_between = [&](Index source) {
      return from + lanes <= source && source < to - lanes;
    };
    if (to - from > 2 * lanes && std::ranges::any_of(sources, is_between)) {
      sources.pop_back();
      break;
    }
    low = from;
    high = to;
  }
  PickTable table(kernels_, std::max<Index>(high - lanes - low, 0));
  for (Index lane = 0; lane < std::ssize(sources); ++lane) {
    if (sources[lane] != kFill) table.take(lane, sources[lane] - low);
  }
  return {low, y, std::ssize(sources), std::move(table)};
}

void Shuffle::run_moves(const Byte* x, Byte* y, StridedLoop blocks) const {
  const Index size = size_of(kernels_.lane), loaded = std::min(inputs_, kernels_.lanes);
  for (const Move& move : moves_) {
    const Byte* from = x + move.x * size;
    Byte* to = y + move.y * size;
    if (move.table) {
      kernels_.shuffle(
          {from, to, blocks, move.table->picks(), bytes_of(fill_.data()), loaded, move.count});
    } else {
      copy_rows(copy_, from, to, blocks, move.count);
    }
  }
}

void Shuffle::run(const Byte* x, Byte* y, std::span<const StridedLoop> loops) const {
  std::array<StridedLoop, kMaxLoops + 1> storage;
  storage[0] = {1, 0, 0};  // So that there is always a loop.
  const std::span all(storage.begin(), std::ranges::copy(loops, storage.begin() + 1).out);
  const auto box = all.last(std::max<std::size_t>(collapse(all).size(), 1));
  StridedLoop& blocks = box.back();
  if (blocks.extent < kLeastBatch)
    std::swap(blocks, *std::ranges::max_element(box, {}, &StridedLoop::extent));
  const Index batch = std::max(kLeastBatch, kBatchBytes / (std::abs(blocks.y_stride) + 1));
  for_each_offset(box.first(box.size() - 1), x, y, [&](const Byte* from, Byte* to) {
    for (Index i = 0; i < blocks.extent; i += batch) {
      run_moves(from + i * blocks.x_stride, to + i * blocks.y_stride,
                {std::min(batch, blocks.extent - i), blocks.x_stride, blocks.y_stride});
    }
  });
}

}  // namespace lanewise
