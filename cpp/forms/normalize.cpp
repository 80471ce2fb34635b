#include "forms/normalize.h"

#include <cmath>

namespace lanewise {
namespace {

// Elements that the rescue of one line handles at a time.
constexpr Index kRescueChunk = 256;

Stages around_scale(const ReductionSchedule& s) {
  Stages stages = s.reads;
  stages.push_back({MapOp::kScale, s.lane, {}});
  stages.insert(stages.end(), s.writes.begin(), s.writes.end());
  return stages;
}

// T is the type of the lanes.
template <class T>
class NormalizeStep : public Step {
 public:
  NormalizeStep(const Target& target, ReductionSchedule schedule, double least_norm, bool streaming)
      : reduction_(target, Fold::kSumSquares, std::move(schedule)),
        s_(reduction_.schedule()),
        scale_(target, s_.x.type, around_scale(s_), s_.y.type, streaming),
        rescued_(target, DType::kFloat64, s_.writes, s_.y.type),
        least_norm_(least_norm) {}

  void run(Slots slots) const override {
    if (reduction_.is_short()) {
      return s_.kept.share([&](Index begin, Index end) {
        const Partials partials(reduction_.tile_capacity(), s_.lane);
        s_.kept.for_each(begin, end, [&](const Tile& tile) {
          reduction_.fold_short(slots, tile, partials, partials.first());
          normalize(slots, tile, partials);
        });
        scale_.finish();
      });
    }
    reduction_.for_each_total<SumTotal<double>>(
        slots, true, [&](const Tile& tile, const auto* totals) {
          const Partials partials(tile.size(-1), s_.lane);
          for (Index i = 0; i < tile.size(-1); ++i) {
            reinterpret_cast<T*>(partials.first())[i] = static_cast<T>(totals[i].value());
          }
          normalize(slots, tile, partials);
          scale_.finish();
        });
  }

 private:
  // `partials.first()` holds the sums of squares of the tile's lines.
  void normalize(Slots slots, const Tile& tile, const Partials& partials) const {
    const Byte* x = s_.x.in(slots) + tile.offset(kX);
    Byte* y = s_.y.in(slots) + tile.offset(kY);
    const StridedLoop lines{tile.size(-1), tile.stride(-1, kX), tile.stride(-1, kY)};
    const T* squares = reinterpret_cast<const T*>(partials.first());
    Byte* factors = partials.second();
    if (!reduction_.kernels().inverse_norms(partials.first(), factors, lines.extent, least_norm_)) {
      return scale(x, y, lines, factors);
    }
    // Lines that need rescue pass through unchanged, so that `x` survives even if it is `y`.
    const auto unsound = [&](Index i) {
      const T norm = std::max(std::sqrt(squares[i]), static_cast<T>(least_norm_));
      return norm < kLeastSoundNorm<T> || std::isinf(norm);
    };
    for (Index i = 0; i < lines.extent; ++i) {
      if (unsound(i)) reinterpret_cast<T*>(factors)[i] = 1;
    }
    scale(x, y, lines, factors);
    scale_.finish();
    for (Index i = 0; i < lines.extent; ++i) {
      if (unsound(i)) rescue(x + i * lines.x_stride, y + i * lines.y_stride);
    }
  }

  void scale(const Byte* x, Byte* y, StridedLoop lines, const Byte* factors) const {
    const Index next_x = s_.segments == 1 ? lines.extent * lines.x_stride : 0;
    const auto blocks = [&](Index begin, Index end) {
      s_.reduced.for_each(begin, end, [&](const Tile& block) {
        const StridedLoop along{block.size(-1), block.stride(-1, kX), block.stride(-1, kY)};
        const Byte* from = x + block.offset(kX);
        Byte* to = y + block.offset(kY);
        if (s_.direction == Direction::kAlong) {
          scale_.run(from, to, lines, along, {factors, 0, Coefficients::kPerRow}, nullptr, next_x);
        } else {
          scale_.run(from, to, along, lines, {factors, 0, Coefficients::kPerColumn}, nullptr,
                     next_x);
        }
      });
    };
    if (s_.segments == 1) return blocks(0, s_.reduced.tiles());
    parallel_for(s_.reduced.tiles(), s_.reduced.tiles() / s_.segments, [&](Index begin, Index end) {
      blocks(begin, end);
      scale_.finish();
    });
  }

  // Redoes one line in double precision, with its largest magnitude brought near one.
  void rescue(const Byte* x, Byte* y) const {
    const Loop& line = s_.reduced.loop(-1);
    double values[kRescueChunk];
    const auto for_each_chunk = [&](auto body) {
      for (Index start = 0; start < line.extent; start += kRescueChunk) {
        const Index count = std::min(kRescueChunk, line.extent - start);
        reduction_.read_doubles(x + start * line.stride[kX], line.stride[kX], count, values);
        body(start, std::span(values, count));
      }
    };
    double largest = 0, squares = 0;
    for_each_chunk([&](Index, std::span<double> chunk) {
      for (const double value : chunk) largest = std::max(largest, std::abs(value));
    });
    if (largest == 0) return;  // The zeros are already in place.
    const double gain = gain_for(largest);
    for_each_chunk([&](Index, std::span<double> chunk) {
      for (const double value : chunk) squares += (value * gain) * (value * gain);
    });
    const double norm = std::sqrt(squares);
    const bool is_floored = norm < least_norm_ * gain;
    for_each_chunk([&](Index start, std::span<double> chunk) {
      for (double& value : chunk) value = is_floored ? value / least_norm_ : value * gain / norm;
      rescued_.run(bytes_of(values), y + start * line.stride[kY], {1, 0, 0},
                   {std::ssize(chunk), kSize<double>, line.stride[kY]});
    });
  }

  Reduction reduction_;
  const ReductionSchedule& s_;
  MapChain scale_, rescued_;
  double least_norm_;
};

}  // namespace

StepPtr make_normalize(const Target& target, ReductionSchedule schedule, double least_norm,
                       bool streaming) {
  return with_float(schedule.lane, [&]<class T>(T) -> StepPtr {
    return std::make_shared<NormalizeStep<T>>(target, std::move(schedule), least_norm, streaming);
  });
}

}  // namespace lanewise
