#include "forms/reduction.h"

#include <cfenv>
#include <cstring>

#include "runtime/dispatch.h"

namespace lanewise {
namespace {

// Whether any arithmetic of `kernel` raises one of the CPU's sticky `flags`.
bool raises(int flags, FoldKernel kernel, const FoldTile& block) {
  if (std::fetestexcept(flags)) std::feclearexcept(flags);
  kernel(block);
  return std::fetestexcept(flags) != 0;
}

// The pivot of a long block is the mean of its first values, which saves reading it twice. With
// this many, few pivots of random data are a standard deviation off.
constexpr Index kLeastSample = 32;
constexpr Index kSampledShare = 16;

// Moves each pivot that is more than a standard deviation from its mean, and so would cost the
// variance more than a bit, to that mean. Says whether there was one.
template <class T>
bool recentre(const Partials& partials, Index count, Index length) {
  const T *sums = reinterpret_cast<const T*>(partials.first()),
          *squares = sums + partials.spacing();
  T* pivots = reinterpret_cast<T*>(partials.pivots());
  const T share = 1 / static_cast<T>(length);
  const auto is_far = [&](Index i) { return 2 * sums[i] * (sums[i] * share) > squares[i]; };
  int any = 0;
  for (Index i = 0; i < count; ++i) any |= is_far(i);
  for (Index i = 0; any && i < count; ++i) {
    if (is_far(i)) pivots[i] += sums[i] / static_cast<T>(length);
  }
  return any;
}

// Turns sums of squares that underflow may have harmed into NaN, which has them rescued.
template <class T>
void spoil_faint(const Partials& partials, Index count) {
  for (T& squares : std::span(reinterpret_cast<T*>(partials.second()), count)) {
    if (squares < kFaintSquares<T>) squares = std::numeric_limits<T>::quiet_NaN();
  }
}

}  // namespace

Reduction::Reduction(const Target& target, Fold fold, ReductionSchedule schedule)
    : kernels_(kernels_of(target, schedule.lane)),
      fold_(fold),
      s_(std::move(schedule)),
      stored_(s_.reads.empty() && kernels_.fold(fold, s_.direction, s_.x.type) ? s_.x.type
                                                                               : s_.lane),
      reader_(target, s_.x.type, s_.reads, stored_),
      kernel_(required(
          kernels_.fold(compensates() ? Fold::kCompensatedProduct : fold, s_.direction, stored_))),
      divide_(kernels_.map(MapOp::kDivide, s_.lane, s_.lane)) {
  if (is_float(s_.lane)) {
    if (fold == Fold::kDeviations) companion_ = kernels_.fold(Fold::kSum, s_.direction, stored_);
    if (fold == Fold::kProduct)
      companion_ = kernels_.fold(Fold::kScaledProduct, s_.direction, stored_);
    const bool are_integers = !is_float(s_.x.type) && s_.reads.empty();  // Their variance fits.
    may_lose_squares_ = fold == Fold::kDeviations && !are_integers;
    if (fold == Fold::kDeviations || fold == Fold::kSumSquares)
      doubles_.emplace(target, s_.x.type, s_.reads, DType::kFloat64);
  }
  const bool along = s_.direction == Direction::kAlong;
  const Loop& run = (along ? s_.reduced : s_.kept).loop(-1);
  run_stride_ = run.extent == 1 ? s_.x.size() : run.stride[kX];
  other_stride_ = (along ? s_.kept : s_.reduced).loop(-1).stride[kX];
  ahead_ = along ? lookahead(run.extent * s_.x.size(), other_stride_) : kLookahead;
}

Reduction::Values Reduction::values_of(Slots slots, const Tile& tile, const Tile& block,
                                       const Partials& partials) const {
  const auto& table = s_.mask ? s_.mask : s_.table;
  return {{s_.x.in(slots) + tile.offset(kX) + block.offset(kX), tile.size(-2), tile.stride(-2, kX),
           tile.size(-1), block.size(-1), other_stride_, s_.x.ahead(slots, ahead_), s_.x.lead != 0,
           partials.pivots(), partials.first(), partials.spacing()},
          table ? table->in(slots) + tile.offset(kExtra) + block.offset(kY) : nullptr};
}

void Reduction::gather(const Values& values, Byte* to) const {
  const bool along = s_.direction == Direction::kAlong;
  const Index size = size_of(stored_), run = along ? values.length : values.outputs;
  const Index rows = along ? values.outputs : values.length;
  StridedLoop loops[] = {{values.batches, values.batch_stride, rows * run * size},
                         {rows, values.stride, run * size},
                         {run, run_stride_, size}};
  if (!s_.table) return reader_.run(values.x, to, loops);
  const bool by_value = s_.reduced.loop(-1).stride[kY], by_output = s_.kept.loop(-1).stride[kExtra];
  const auto spread = !by_value && !by_output ? Coefficients::kPerTile
                      : by_value == along     ? Coefficients::kPerColumn
                                              : Coefficients::kPerRow;
  for (Index i = 0; i < values.batches; ++i) {
    const Byte* table = values.table + i * s_.kept.loop(-2).stride[kExtra];
    reader_.run(values.x + i * loops[0].x_stride, to + i * loops[0].y_stride, loops[1], loops[2],
                {table, s_.table_spacing, spread});
  }
}

Index Reduction::distance_to_next(const FoldTile& block) const {
  const bool along = s_.direction == Direction::kAlong;
  const Index run = (along ? block.length : block.outputs) * s_.x.size();
  const Index rows = along ? block.outputs : block.length;
  if (block.batches > 1) return block.batches * block.batch_stride;
  return run == block.stride || (along && rows > 1) ? rows * block.stride : run;
}

// Sums each run of values that the mask chooses, and never reads the others.
void Reduction::fold_chosen(const Values& block, const Partials& partials) const {
  const Index bytes = block.outputs * size_of(s_.lane);
  const Loop& line = s_.reduced.loop(-1);
  const PointwiseKernel add = kernels_.pointwise(Formula::kAdd, 0, s_.lane);
  for (Index batch = 0; batch < block.batches; ++batch) {
    const Byte* mask = block.table + batch * s_.kept.loop(-2).stride[kExtra];
    const auto is_chosen = [&](Index i) { return mask[i * line.stride[kY]] != Byte{}; };
    Byte* total = block.results + batch * bytes;
    std::fill_n(total, bytes, Byte{});
    Values run = block;
    run.batches = 1;
    run.results = partials.pivots();
    for (Index begin = 0, end; begin < block.length; begin = end + 1) {
      for (end = begin; end < block.length && is_chosen(end);) ++end;
      if (end == begin) continue;
      run.x = block.x + batch * block.batch_stride + begin * line.stride[kX];
      run.length = end - begin;
      fold_all(run, partials);
      add({{{total, 0, 0}, {run.results, 0, 0}, {}}, total, 0, 0, 1, block.outputs, false});
    }
  }
}

bool Reduction::fold_all(Values block, const Partials& partials) const {
  const Index size = size_of(stored_), count = block.batches * block.outputs;
  const bool is_dense = run_stride_ == s_.x.size(), gathers = !is_dense || !reader_.copies();
  const Scratch gathered(gathers ? count * block.length * size : 0);
  if (gathers) {
    gather(block, gathered.data());
    // While the kernel reads scratch, it is free to fetch the next block of the input.
    const auto next = reinterpret_cast<std::intptr_t>(block.x) + distance_to_next(block);
    block.reread = true;
    block.ahead = is_dense ? next - reinterpret_cast<std::intptr_t>(gathered.data()) : 0;
    block.x = gathered.data();
    block.batch_stride = block.outputs * block.length * size;
    block.stride = (s_.direction == Direction::kAlong ? block.length : block.outputs) * size;
  }
  if (!companion_) return kernel_(block), false;
  if (fold_ == Fold::kProduct) {
    // Lanes multiply in an order of their own, and one may leave the range of floats although the
    // whole product would not. That is rare, so the careful fold runs only then.
    if (!raises(FE_OVERFLOW | FE_UNDERFLOW, kernel_, block)) return false;
    block.results = partials.first();
    companion_(block);
    return true;
  }
  fold_deviations(block, partials);
  return false;
}

// Deviations from a pivot near the block's mean stay accurate however large that is.
void Reduction::fold_deviations(FoldTile block, const Partials& partials) const {
  const Index count = block.batches * block.outputs;
  const bool samples = block.length >= kLeastSampledLength;
  FoldTile sums = block;
  sums.results = partials.pivots();
  if (samples) sums.length = std::max(kLeastSample, block.length / kSampledShare);
  companion_(sums);
  map_run(divide_, sums.results, sums.results, count, static_cast<double>(sums.length));
  if (samples) kernel_(block);
  with_float(s_.lane, [&]<class T>(T) {
    if (!samples || recentre<T>(partials, count, block.length)) {
      if (!std::exchange(block.reread, true)) block.ahead = distance_to_next(block);
      kernel_(block);
    }
    // The flag may be an old one, so only a second run can tell.
    if (may_lose_squares_ && std::fetestexcept(FE_UNDERFLOW) &&
        raises(FE_UNDERFLOW, kernel_, block))
      spoil_faint<T>(partials, count);
  });
}

template <class T>
void Reduction::rescue_variances(Slots slots, const Tile& tile, Byte* results, double divisor,
                                 bool root) const {
  if (!may_lose_squares_) return;
  const Index count = outputs_in(tile);
  const auto is_lost = [&](Index i) {
    T result;
    std::memcpy(&result, results + i * kSize<T>, sizeof result);
    return !(result <= std::numeric_limits<T>::max());
  };
  int any = 0;
  for (Index i = 0; i < count; ++i) any |= is_lost(i);
  if (!any) return;

  const Scratch scratch(s_.reduced.loop(-1).tile * kSize<double>);
  for (Index i = 0; i < count; ++i) {
    if (!is_lost(i)) continue;
    const auto offset = [&](Walk walk) {
      return tile.offset(walk) + i / tile.size(-1) * tile.stride(-2, walk) +
             i % tile.size(-1) * tile.stride(-1, walk);
    };
    bool is_finite = true;  // Otherwise the data has a NaN or an infinity of its own.
    const auto for_each_block = [&](auto body) {
      s_.reduced.for_each([&](const Tile& block) {
        if (!is_finite) return;
        const std::span values(scratch.as<double>(), block.size(-1));
        const Coefficients coefficients{
            s_.table ? s_.table->in(slots) + offset(kExtra) + block.offset(kY) : nullptr,
            s_.table_spacing,
            block.stride(-1, kY) ? Coefficients::kPerColumn : Coefficients::kPerTile};
        read_doubles(s_.x.in(slots) + offset(kX) + block.offset(kX), block.stride(-1, kX),
                     block.size(-1), values.data(), coefficients);
        body(values);
      });
    };
    double largest = 0;
    for_each_block([&](std::span<double> values) {
      for (const double value : values) {
        largest = std::max(largest, std::abs(value));
        is_finite &= std::isfinite(value);
      }
    });
    const double gain = gain_for(largest);
    VarianceTotal total;
    for_each_block([&](std::span<double> values) {
      for (double& value : values) value *= gain;
      total.merge(VarianceTotal::exactly(values));
    });
    const double variance = is_finite ? total.value() / divisor : NAN;
    const auto result = static_cast<T>((root ? std::sqrt(variance) : variance / gain) / gain);
    std::memcpy(results + i * kSize<T>, &result, sizeof result);
  }
}

template void Reduction::rescue_variances<float>(Slots, const Tile&, Byte*, double, bool) const;
template void Reduction::rescue_variances<double>(Slots, const Tile&, Byte*, double, bool) const;

void Reduction::fold_short(Slots slots, const Tile& tile, const Partials& partials,
                           Byte* results) const {
  Values block = values_of(slots, tile, s_.reduced.tile(0), partials);
  if (fold_ != Fold::kDeviations) block.results = results;
  if (!fold(block, partials) && fold_ != Fold::kDeviations) return;
  with_float(s_.lane, [&]<class T>(T) {
    T *first = reinterpret_cast<T*>(partials.first()), *second = first + partials.spacing();
    const Index count = outputs_in(tile);
    if (fold_ == Fold::kDeviations) {
      const T length = static_cast<T>(block.length), share = 1 / length;
      const T faint = may_lose_squares_ ? kFaintSquares<T> : 0;
      for (Index i = 0; i < count; ++i) {
        first[i] = sound_squares(second[i] * length - first[i] * first[i], faint) * share;
      }
    } else {
      for (Index i = 0; i < count; ++i) {
        first[i] = static_cast<T>(ProductTotal::of(Partial<T>{first[i], second[i], 0}, {}).value());
      }
    }
    std::memmove(results, first, count * kSize<T>);
  });
}

}  // namespace lanewise
