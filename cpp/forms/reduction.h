// Walks the input of a reduction. The reduce and normalize forms decide what becomes of the
// results.
//
// Outputs go a tile at a time. Their values are cut into blocks that a kernel can fold accurately,
// and blocks join wide totals. Where tiles are too few to share among threads, the blocks are dealt
// into segments, whose totals merge in order. The shape and strides fix all of these, so a result
// has the same bits on any number of threads.
#pragma once

#include <memory>
#include <optional>

#include "forms/chain.h"
#include "forms/totals.h"
#include "runtime/nest.h"
#include "runtime/program.h"

namespace lanewise {

struct ReductionSchedule {
  Operand x, y;
  DType lane;
  Stages reads, writes;  // What elements pass through on their way to the lanes, and results to y.
  Direction direction;
  Nest kept;     // Its last two loops are a tile's batches and outputs.
  Nest reduced;  // Its last loop is cut into blocks. kExtra walks the logical index.
  Index segments;
  // Across a few dense columns, this many rows are folded as one wide row. It is a power of two.
  Index replicas;
  // The coefficients of `reads`, if it has any. kExtra walks them in `kept`, and kY in `reduced`.
  std::optional<Operand> table;
  Index table_spacing;
  // Where an arg-reduction also leaves its values, after `writes`. kOther walks them in `kept`.
  std::optional<Operand> extremes;
  // Bools that choose the terms of a sum of floats. They are walked as a table is, and are the same
  // for all the outputs of a batch.
  std::optional<Operand> mask;
};

// A variance over a block this long usually reads it only once.
inline constexpr Index kLeastSampledLength = 128;

// Scratch for a tile's fold results.
class Partials {
 public:
  Partials(Index capacity, DType lane)
      : size_(size_of(lane)),
        bytes_(round_up(capacity * size_, kCacheLine)),
        scratch_(3 * bytes_) {}

  Index spacing() const { return bytes_ / size_; }
  Byte* first() const { return scratch_.data(); }
  Byte* second() const { return first() + bytes_; }
  Byte* pivots() const { return second() + bytes_; }

 private:
  Index size_, bytes_;
  Scratch scratch_;
};

class Reduction {
 public:
  Reduction(const Target& target, Fold fold, ReductionSchedule schedule);

  const ReductionSchedule& schedule() const { return s_; }
  const Kernels& kernels() const { return kernels_; }
  Index tile_capacity() const { return s_.kept.loop(-2).tile * s_.kept.loop(-1).tile; }
  static Index outputs_in(const Tile& tile) { return tile.size(-2) * tile.size(-1); }

  // Whether one block holds all of an output's values, and its lanes the result, so that no totals
  // are needed.
  bool is_short() const {
    return s_.reduced.tiles() == 1 && s_.replicas == 1 &&
           (fold_ != Fold::kDeviations || is_float(s_.lane));
  }

  // Folds a tile of a short reduction. Its values go to `results`, which may be unaligned. An
  // arg-reduction's must be partials.first(), for its positions to reach partials.second().
  void fold_short(Slots slots, const Tile& tile, const Partials& partials, Byte* results) const;

  // The same, but it leaves the kernel's own states in `partials`.
  void fold_states(Slots slots, const Tile& tile, const Partials& partials) const {
    fold(values_of(slots, tile, s_.reduced.tile(0), partials), partials);
  }

  // Redoes, in double precision, each variance of a tile that is not finite: squares leave the
  // range long before their data or a standard deviation does. `results` are those after `divisor`
  // and `root`.
  template <class T>
  void rescue_variances(Slots slots, const Tile& tile, Byte* results, double divisor,
                        bool root) const;

  // Reads the values of a strided run, for such a rescue.
  void read_doubles(const Byte* x, Index stride, Index count, double* values,
                    Coefficients coefficients = {}) const {
    doubles_->run(x, bytes_of(values), {1, 0, 0}, {count, stride, kSize<double>}, coefficients);
  }

  // Calls deliver(tile, totals) for every tile of outputs: from several threads, unless the
  // reduction has segments and `deliver` wants the pool for itself.
  template <class Total, class Deliver>
  void for_each_total(Slots slots, bool delivery_is_parallel, Deliver deliver) const {
    const Index capacity = tile_capacity(), segments = s_.segments;
    const Scratch by_segment(segments > 1 ? s_.kept.tiles() * segments * capacity * kSize<Total>
                                          : 0);
    // Segments are the outer loop, so that a thread's tasks lie together in memory.
    parallel_for(s_.kept.tiles() * segments, s_.kept.grain(), [&](Index begin, Index end) {
      const Partials partials(capacity * s_.replicas, s_.lane);
      const Scratch scratch(capacity * s_.replicas * kSize<Total>);
      Total* totals = scratch.as<Total>();
      Tile tile = s_.kept.tile(begin);
      for (Index task = begin; task < end; ++task, tile.advance()) {
        accumulate(slots, tile, task / s_.kept.tiles(), partials, totals);
        if (segments == 1) {
          deliver(std::as_const(tile), totals);
        } else {
          std::copy_n(totals, outputs_in(tile), by_segment.as<Total>() + task * capacity);
        }
      }
    });
    if (segments == 1) return;
    const Index grain = delivery_is_parallel ? s_.kept.tiles() : 1;
    parallel_for(s_.kept.tiles(), grain, [&](Index begin, Index end) {
      Total* totals = by_segment.as<Total>() + begin * capacity;
      s_.kept.for_each(begin, end, [&](const Tile& tile) {
        for (Index segment = 1; segment < segments; ++segment) {
          const Total* others = totals + segment * s_.kept.tiles() * capacity;
          for (Index i = 0; i < outputs_in(tile); ++i) totals[i].merge(others[i]);
        }
        deliver(tile, totals);
        totals += capacity;
      });
    });
  }

 private:
  // Some values of a tile's outputs, and where their coefficients or their mask start.
  struct Values : FoldTile {
    const Byte* table;
  };

  Values values_of(Slots slots, const Tile& tile, const Tile& block,
                   const Partials& partials) const;
  // Reads them into dense scratch, as the type that the kernels take.
  void gather(const Values& values, Byte* to) const;
  // A guess, for prefetching.
  Index distance_to_next(const FoldTile& block) const;
  // One block of a product drifts by less than 1e-4, and a 16-bit result hides more than that.
  bool compensates() const {
    return fold_ == Fold::kProduct && !is_short() && stored_ == DType::kFloat32;
  }
  // Says whether the results are those of kScaledProduct, standing in for kProduct.
  bool fold(const Values& block, const Partials& partials) const {
    return s_.mask ? (fold_chosen(block, partials), false) : fold_all(block, partials);
  }
  bool fold_all(Values block, const Partials& partials) const;
  void fold_chosen(const Values& block, const Partials& partials) const;
  void fold_deviations(FoldTile block, const Partials& partials) const;

  template <class Total>
  void join(const Values& values, Block block, const Partials& partials, Total* totals) const {
    const Index count = values.batches * values.outputs;
    [[maybe_unused]] const bool is_scaled = fold(values, partials);
    if constexpr (std::is_same_v<Total,
                                 ProductTotal>) {  // It wants an exponent, and then an error.
      const Index bytes = count * size_of(s_.lane);
      std::fill_n(partials.pivots(), bytes, Byte{});
      if (!is_scaled && compensates()) std::copy_n(partials.second(), bytes, partials.pivots());
      if (!is_scaled) std::fill_n(partials.second(), bytes, Byte{});
    }
    with_lane(s_.lane, [&]<class Lane>(Lane) {
      if constexpr (requires { Total::of(Partial<Lane>{}, block); }) {
        const auto* first = reinterpret_cast<const Lane*>(partials.first());
        const Lane *second = first + partials.spacing(), *pivots = second + partials.spacing();
        for (Index i = 0; i < count; ++i) {
          totals[i].merge(Total::of(Partial<Lane>{first[i], second[i], pivots[i]}, block));
        }
      }
    });
  }

  template <class Total>
  void accumulate(Slots slots, const Tile& tile, Index segment, const Partials& partials,
                  Total* totals) const {
    const Index count = outputs_in(tile), replicas = s_.replicas, blocks = s_.reduced.tiles();
    const Index step = s_.reduced.loop(-1).stride[kExtra];
    std::uninitialized_fill_n(totals, count * replicas, Total{});
    const Index begin = blocks * segment / s_.segments, end = blocks * (segment + 1) / s_.segments;
    s_.reduced.for_each(begin, end, [&](const Tile& block) {
      const Index wide_rows = block.size(-1) / replicas, left_over = block.size(-1) % replicas;
      const Index index = block.offset(kExtra);
      if constexpr (requires { totals->index; }) {  // Nothing later can beat a bool that has won.
        const auto has_won = [&](const Total& total) {
          return total.best.extreme == (fold_ == Fold::kArgMax) && total.index < index;
        };
        if (s_.x.type == DType::kBool && std::all_of(totals, totals + count * replicas, has_won))
          return;
      }
      Values values = values_of(slots, tile, block, partials);
      values.length = wide_rows;
      values.outputs *= replicas;
      values.stride *= replicas;
      if (wide_rows > 0) join(values, {wide_rows, index, step * replicas}, partials, totals);
      if (left_over == 0) return;
      values.x += wide_rows * values.stride;
      values.outputs = left_over * count;
      values.length = 1;
      join(values, {1, index + wide_rows * replicas * step, 0}, partials, totals);
    });
    for (Index half = replicas / 2; half > 0; half /= 2) {
      for (Index i = 0; i < half * count; ++i) {
        Total& total = totals[half * count + i];
        if constexpr (requires { total.index; }) total.index += half * step;
        totals[i].merge(total);
      }
    }
  }

  const Kernels& kernels_;
  Fold fold_;
  ReductionSchedule s_;
  DType stored_;
  MapChain reader_;  // To the type that the kernels read.
  std::optional<MapChain> doubles_;
  bool may_lose_squares_ = false;  // Of deviations, to overflow or underflow.
  FoldKernel kernel_;
  FoldKernel companion_ = nullptr;  // Sums for kDeviations; kScaledProduct for kProduct.
  MapKernel divide_;
  Index ahead_;
  Index run_stride_, other_stride_;  // Of the run that kernels want dense, and of the other loop.
};

}  // namespace lanewise
