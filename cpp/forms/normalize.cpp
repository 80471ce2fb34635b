#include "forms/normalize.h"

#include <cmath>
#include <cstring>

#include "runtime/dispatch.h"

namespace lanewise {
namespace {

// Elements that the rescue of one line handles at a time.
constexpr Index kRescueChunk = 256;

constexpr Parameters kUnbounded{{-INFINITY}, {INFINITY}, {}, {}};

Stages around_scale(const ReductionSchedule& s, bool centres) {
  Stages stages = s.reads;
  stages.push_back({centres ? MapOp::kAffineClip : MapOp::kScale, s.lane, kUnbounded});
  stages.insert(stages.end(), s.writes.begin(), s.writes.end());
  return stages;
}

// T is the type of the lanes.
template <class T>
class NormalizeStep : public Step {
 public:
  NormalizeStep(const Target& target, ReductionSchedule schedule, Norm norm, bool streaming)
      : reduction_(target, norm.centres ? Fold::kDeviations : Fold::kSumSquares,
                   std::move(schedule)),
        s_(reduction_.schedule()),
        scale_(target, s_.x.type, around_scale(s_, norm.centres), s_.y.type, streaming),
        rescued_(target, DType::kFloat64, s_.writes, s_.y.type),
        norm_(norm),
        streaming_(streaming),
        weigh_(norm.gamma ? required(reduction_.kernels().weigh(s_.x.type, norm.centres))
                          : nullptr) {}

  void run(Slots slots) const override {
    if (!reduction_.is_short()) {
      return norm_.centres ? run_long<VarianceTotal>(slots) : run_long<SumTotal<double>>(slots);
    }
    s_.kept.share([&](Index begin, Index end) {
      const Partials partials(reduction_.tile_capacity(), s_.lane);
      const Moments moments = moments_in(partials);
      const T share = static_cast<T>(norm_.share);
      s_.kept.for_each(begin, end, [&](const Tile& tile) {
        reduction_.fold_states(slots, tile, partials);
        for (Index i = 0, count = tile.size(-1); norm_.centres && i < count; ++i) {
          const T sum = moments.shifts[i], squares = moments.squares[i] - sum * (sum * share);
          moments.shifts[i] = sum * share;
          moments.squares[i] = squares < 0 ? 0 : squares;
        }
        normalize(slots, tile, moments);
      });
      scale_.finish();
    });
  }

 private:
  // Of a tile's lines. A mean is a pivot plus a shift, and then the squares are about that mean.
  struct Moments {
    T *squares, *shifts, *pivots;
    Index spacing;
  };

  // As the fold's kernel lays them out.
  Moments moments_in(const Partials& partials) const {
    T *first = reinterpret_cast<T*>(partials.first()), *second = first + partials.spacing();
    if (!norm_.centres) std::swap(first, second);
    return {second, first, reinterpret_cast<T*>(partials.pivots()), partials.spacing()};
  }

  template <class Total>
  void run_long(Slots slots) const {
    reduction_.for_each_total<Total>(slots, true, [&](const Tile& tile, const Total* totals) {
      const Partials partials(tile.size(-1), s_.lane);
      const Moments moments = moments_in(partials);
      for (Index i = 0; i < tile.size(-1); ++i) {
        moments.squares[i] = static_cast<T>(totals[i].value());
        if constexpr (std::is_same_v<Total, VarianceTotal>) {
          moments.pivots[i] = static_cast<T>(totals[i].pivot + totals[i].shift);
          moments.shifts[i] = static_cast<T>(totals[i].pivot - moments.pivots[i] + totals[i].shift);
        }
      }
      normalize(slots, tile, moments);
      scale_.finish();
    });
  }

  void normalize(Slots slots, const Tile& tile, Moments moments) const {
    const Byte* x = s_.x.in(slots) + tile.offset(kX);
    Byte* y = s_.y.in(slots) + tile.offset(kY);
    const StridedLoop lines{tile.size(-1), tile.stride(-1, kX), tile.stride(-1, kY)};
    const auto [squares, shifts, pivots, spacing] = moments;
    if (norm_.share != 1 || norm_.epsilon != 0 || norm_.centres) {
      const auto share = static_cast<T>(norm_.share), epsilon = static_cast<T>(norm_.epsilon);
      // NaN may only mean that squares left their range, so it has the line rescued.
      for (Index i = 0; i < lines.extent; ++i)
        squares[i] = std::min(std::numeric_limits<T>::infinity(), squares[i] * share + epsilon);
    }
    // The rows of an Affine, or else only the factors.
    const Scratch table(norm_.centres ? 3 * spacing * kSize<T> : 0);
    T* factors = norm_.centres ? table.as<T>() + spacing : shifts;
    const bool has_unsound = reduction_.kernels().inverse_norms(
        bytes_of(squares), bytes_of(factors), lines.extent, norm_.least);
    const auto unsound = [&](Index i) {
      const T norm = std::max(std::sqrt(squares[i]), static_cast<T>(norm_.least));
      return norm < kLeastSoundNorm<T> || std::isinf(norm);
    };
    if (norm_.centres) {
      std::copy_n(pivots, lines.extent, table.as<T>());
      for (Index i = 0; i < lines.extent; ++i) factors[spacing + i] = 0 - shifts[i] * factors[i];
    }
    const T* coefficients = norm_.centres ? table.as<T>() : factors;
    const Index next_x = s_.x.ahead(slots, s_.segments == 1 ? lines.extent * lines.x_stride : 0);
    for (Index begin = 0, end = lines.extent; begin < lines.extent; begin = end + 1) {
      if (has_unsound) {
        for (end = begin; end < lines.extent && !unsound(end);) ++end;
      }
      if (end > begin) {
        scale(slots, x + begin * lines.x_stride, y + begin * lines.y_stride,
              {end - begin, lines.x_stride, lines.y_stride}, bytes_of(coefficients + begin),
              spacing, next_x);
      }
      if (end < lines.extent) rescue(slots, x + end * lines.x_stride, y + end * lines.y_stride);
    }
  }

  void scale(Slots slots, const Byte* x, Byte* y, StridedLoop lines, const Byte* table,
             Index spacing, Index next_x) const {
    const auto blocks = [&](Index begin, Index end) {
      s_.reduced.for_each(begin, end, [&](const Tile& block) {
        const StridedLoop along{block.size(-1), block.stride(-1, kX), block.stride(-1, kY)};
        const Byte* from = x + block.offset(kX);
        Byte* to = y + block.offset(kY);
        if (weigh_) {
          const auto at = [&](const std::optional<Operand>& vector) {
            return vector ? vector->in(slots) + block.start(-1) * kSize<T> : nullptr;
          };
          const Index y_ahead =
              streaming_ ? 0 : lookahead(along.extent * s_.y.size(), lines.y_stride);
          weigh_({{from,
                   lines.x_stride,
                   to,
                   lines.y_stride,
                   lines.extent,
                   along.extent,
                   nullptr,
                   {table, spacing, Coefficients::kPerRow},
                   streaming_,
                   next_x,
                   y_ahead},
                  at(norm_.gamma),
                  at(norm_.beta)});
        } else if (s_.direction == Direction::kAlong) {
          scale_.run(from, to, lines, along, {table, spacing, Coefficients::kPerRow}, nullptr,
                     next_x);
        } else {
          scale_.run(from, to, along, lines, {table, spacing, Coefficients::kPerColumn}, nullptr,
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
  void rescue(Slots slots, const Byte* x, Byte* y) const {
    const Loop& line = s_.reduced.loop(-1);
    double values[kRescueChunk];
    const auto for_each_chunk = [&](auto body) {
      for (Index start = 0; start < line.extent; start += kRescueChunk) {
        const Index count = std::min(kRescueChunk, line.extent - start);
        reduction_.read_doubles(x + start * line.stride[kX], line.stride[kX], count, values);
        body(start, std::span(values, count));
      }
    };
    double largest = 0;
    for_each_chunk([&](Index, std::span<double> chunk) {
      for (const double value : chunk) largest = std::max(largest, std::abs(value));
    });
    const double gain = gain_for(largest);
    VarianceTotal total;  // About zero, unless the form centres.
    for_each_chunk([&](Index, std::span<double> chunk) {
      for (double& value : chunk) value *= gain;
      if (norm_.centres) return total.merge(VarianceTotal::exactly(chunk));
      for (const double value : chunk) total.squares += value * value;
    });
    const double norm =
        std::hypot(std::sqrt(total.squares * norm_.share), std::sqrt(norm_.epsilon) * gain);
    const bool is_floored = norm < norm_.least * gain;
    for_each_chunk([&](Index start, std::span<double> chunk) {
      for (double& value : chunk) {
        const double centred = value * gain - total.pivot - total.shift;
        value = is_floored ? value / norm_.least : norm == 0 ? 0 : centred / norm;
      }
      for (Index i = 0; weigh_ && i < std::ssize(chunk); ++i) {
        const auto entry = [&](const Operand& vector) {
          T value;
          std::memcpy(&value, vector.in(slots) + (start + i) * kSize<T>, sizeof value);
          return value;
        };
        chunk[i] = chunk[i] * entry(*norm_.gamma) + (norm_.beta ? entry(*norm_.beta) : 0);
      }
      rescued_.run(bytes_of(values), y + start * line.stride[kY], {1, 0, 0},
                   {std::ssize(chunk), kSize<double>, line.stride[kY]});
    });
  }

  Reduction reduction_;
  const ReductionSchedule& s_;
  MapChain scale_, rescued_;
  Norm norm_;
  bool streaming_;
  WeighKernel weigh_;
};

}  // namespace

StepPtr make_normalize(const Target& target, ReductionSchedule schedule, Norm norm,
                       bool streaming) {
  return with_float(schedule.lane, [&]<class T>(T) -> StepPtr {
    return std::make_shared<NormalizeStep<T>>(target, std::move(schedule), norm, streaming);
  });
}

}  // namespace lanewise
