#include "forms/reduction.h"

#include <cfenv>
#include <cstring>

#include "forms/transfer.h"
#include "runtime/dispatch.h"

namespace lanewise {
namespace {

// Whether any arithmetic of `kernel` overflowed or underflowed, as the CPU's sticky flags tell.
bool leaves_range(FoldKernel kernel, const FoldTile& block) {
  constexpr int kRange = FE_OVERFLOW | FE_UNDERFLOW;
  if (std::fetestexcept(kRange)) std::feclearexcept(kRange);
  kernel(block);
  return std::fetestexcept(kRange) != 0;
}

}  // namespace

Reduction::Reduction(const Kernels& kernels, Fold fold, ReductionSchedule schedule)
    : kernels_(kernels),
      fold_(fold),
      s_(std::move(schedule)),
      kernel_(required(
          kernels.fold(compensates() ? Fold::kCompensatedProduct : fold, s_.direction, s_.x.type))),
      divide_(kernels.map(MapOp::kDivide, DType::kFloat32, DType::kFloat32)) {
  if (fold == Fold::kDeviations) companion_ = kernels.fold(Fold::kSum, s_.direction, s_.x.type);
  if (fold == Fold::kProduct)
    companion_ = kernels.fold(Fold::kScaledProduct, s_.direction, s_.x.type);
  const bool along = s_.direction == Direction::kAlong;
  const Loop& run = (along ? s_.reduced : s_.kept).loop(-1);
  run_stride_ = run.extent == 1 ? s_.x.size() : run.stride[kX];
  other_stride_ = (along ? s_.kept : s_.reduced).loop(-1).stride[kX];
  ahead_ = along ? lookahead(run.extent * s_.x.size(), other_stride_) : kLookahead;
}

FoldTile Reduction::block_of(const Byte* x, const Tile& tile, Index length,
                             const Partials& partials) const {
  return {x + tile.offset(kX),
          tile.size(-2),
          tile.stride(-2, kX),
          tile.size(-1),
          length,
          other_stride_,
          ahead_,
          false,
          partials.pivots(),
          partials.first(),
          partials.spacing()};
}

Index Reduction::distance_to_next(const FoldTile& block) const {
  const bool along = s_.direction == Direction::kAlong;
  const Index run = (along ? block.length : block.outputs) * s_.x.size();
  const Index rows = along ? block.outputs : block.length;
  if (block.batches > 1) return block.batches * block.batch_stride;
  return run == block.stride || (along && rows > 1) ? rows * block.stride : run;
}

bool Reduction::fold(FoldTile block, const Partials& partials) const {
  const Index size = s_.x.size(), count = block.batches * block.outputs;
  const bool gathers = run_stride_ != size;
  const Scratch gathered(gathers ? count * block.length * size : 0);
  if (gathers) {
    const bool along = s_.direction == Direction::kAlong;
    const Index run = along ? block.length : block.outputs;
    const Index rows = along ? block.outputs : block.length;
    copy_box(block.x, gathered.data(),
             {{block.batches, block.batch_stride, rows * run * size},
              {rows, block.stride, run * size},
              {run, run_stride_, size}},
             size);
    block.x = gathered.data();
    block.batch_stride = rows * run * size;
    block.stride = run * size;
  }
  if (fold_ == Fold::kProduct) {
    // Lanes multiply in an order of their own, and one may leave the range of floats although the
    // whole product would not. That is rare, so the careful fold runs only then.
    if (!leaves_range(kernel_, block)) return false;
    block.results = partials.first();
    companion_(block);
    return true;
  }
  if (fold_ == Fold::kDeviations) {
    // Deviations from the block's own mean stay accurate however large that is. The block is
    // still in the cache for its second reading.
    FoldTile sums = block;
    sums.results = partials.pivots();
    companion_(sums);
    map_run(divide_, sums.results, sums.results, count, static_cast<float>(block.length));
    if (!gathers) {
      block.reread = true;
      block.ahead = distance_to_next(block);
    }
  }
  kernel_(block);
  return false;
}

void Reduction::rescue_variances(const Byte* x, const Tile& tile, float* results, double divisor,
                                 bool root) const {
  if (fold_ != Fold::kDeviations) return;
  const Index count = outputs_in(tile);
  const auto is_lost = [&](Index i) {
    float result;
    std::memcpy(&result, bytes_of(results + i), sizeof result);
    return !(result <= std::numeric_limits<float>::max());
  };
  int any = 0;
  for (Index i = 0; i < count; ++i) any |= is_lost(i);
  if (!any) return;

  const Scratch scratch(s_.reduced.loop(-1).tile * kSize<double>);
  double* values = scratch.as<double>();
  for (Index i = 0; i < count; ++i) {
    if (!is_lost(i)) continue;
    const Byte* first = x + tile.offset(kX) + i / tile.size(-1) * tile.stride(-2, kX) +
                        i % tile.size(-1) * tile.stride(-1, kX);
    VarianceTotal total;
    s_.reduced.for_each([&](const Tile& block) {
      if (std::isnan(total.squares)) return;  // The data has a NaN or an infinity of its own.
      read_doubles(kernels_, s_.x.type, first + block.offset(kX), block.stride(-1, kX),
                   block.size(-1), values);
      total.merge(VarianceTotal::exactly({values, static_cast<std::size_t>(block.size(-1))}));
    });
    const double variance = total.value() / divisor;
    const auto result = static_cast<float>(root ? std::sqrt(variance) : variance);
    std::memcpy(bytes_of(results + i), &result, sizeof result);
  }
}

void Reduction::fold_short(const Byte* x, const Tile& tile, const Partials& partials,
                           float* results) const {
  const auto deliver = [&](const float* values) {
    std::memmove(bytes_of(results), values, outputs_in(tile) * kSize<float>);
  };
  FoldTile block = block_of(x, tile, s_.reduced.loop(-1).extent, partials);
  if (fold_ == Fold::kDeviations) {
    fold(block, partials);
    float* squares = partials.second();
    const float* deviations = partials.first();
    const auto length = static_cast<float>(block.length);
    for (Index i = 0, count = outputs_in(tile); i < count; ++i) {
      const float about_mean = squares[i] - deviations[i] * (deviations[i] / length);
      squares[i] = about_mean < 0 ? 0 : about_mean;
    }
    return deliver(squares);
  }
  block.results = results;
  if (!fold(block, partials)) return;
  float* products = partials.first();
  for (Index i = 0; i < outputs_in(tile); ++i) {
    const Partial scaled{products[i], partials.second()[i], 0};
    products[i] = static_cast<float>(ProductTotal::of(scaled, {}).value());
  }
  deliver(products);
}

}  // namespace lanewise
