#include "forms/reduce.h"

#include "runtime/dispatch.h"

namespace lanewise {
namespace {

Destination destination_of(const Operand& y, Slots slots, const Tile& tile, Walk walk = kY) {
  return {y.in(slots) + tile.offset(walk),
          y.type,
          {{{1, 0},
            {1, 0},
            {tile.size(-2), tile.stride(-2, walk)},
            {tile.size(-1), tile.stride(-1, walk)}}}};
}

// For the values of a fold. Those of an arg-reduction are its extremes.
MapChain writer_for(const Target& target, DType from, const ReductionSchedule& s) {
  return {target, from, s.writes, s.extremes.value_or(s.y).type};
}

// A reduction of one block per output, which vector kernels can finish.
class ShortReduceStep : public Step {
 public:
  ShortReduceStep(const Target& target, Reduction reduction, bool gives_indices, double divisor,
                  bool root)
      : reduction_(std::move(reduction)),
        kernels_(reduction_.kernels()),
        writer_(writer_for(target, kernels_.lane, reduction_.schedule())),
        divisor_(divisor),
        root_(root),
        index_(gives_indices ? required(kernels_.index(y().type)) : nullptr) {}

  void run(Slots slots) const override {
    const ReductionSchedule& s = reduction_.schedule();
    s.kept.share([&](Index begin, Index end) {
      const Partials partials(reduction_.tile_capacity(), s.lane);
      s.kept.for_each(begin, end, [&](const Tile& tile) {
        const Destination to = destination_of(s.y, slots, tile);
        index_ ? write_indices(slots, tile, partials, to) : write_values(slots, tile, partials, to);
      });
    });
  }

 private:
  const Operand& y() const { return reduction_.schedule().y; }

  void write_values(Slots slots, const Tile& tile, const Partials& partials,
                    const Destination& to) const {
    const bool direct = writer_.copies() && to.dense();
    Byte* results = direct ? to.data : partials.first();
    reduction_.fold_short(slots, tile, partials, results);
    const DType lane = kernels_.lane;
    const auto apply = [&](MapOp op, double parameter) {
      map_run(kernels_.map(op, lane, lane), results, results, to.count(), parameter);
    };
    if (divisor_ != 1) apply(MapOp::kDivide, divisor_);
    if (root_) apply(MapOp::kSqrt, 0);
    with_float(lane, [&]<class T>(T) {
      reduction_.rescue_variances<T>(slots, tile, results, divisor_, root_);
    });
    if (!direct) writer_.write(results, to);
  }

  void write_indices(Slots slots, const Tile& tile, const Partials& partials,
                     const Destination& to) const {
    reduction_.fold_short(slots, tile, partials, partials.first());
    const Scratch staged(to.dense() ? 0 : to.count() * size_of(to.type));
    Byte* indices = to.dense() ? to.data : staged.data();
    index_({partials.second(), 0, indices, 0, 1, to.count(), 0, 0, 0});
    if (!to.dense()) write_tile(indices, to);
    if (const auto& extremes = reduction_.schedule().extremes)
      writer_.write(partials.first(), destination_of(*extremes, slots, tile, kOther));
  }

  Reduction reduction_;
  const Kernels& kernels_;
  MapChain writer_;
  double divisor_;
  bool root_;
  IndexKernel index_;  // Null unless the result is an index.
};

template <class Total>
class LongReduceStep : public Step {
  using Value = decltype(Total{}.value());
  static constexpr bool kIsArg = requires { Total::best; };

 public:
  LongReduceStep(const Target& target, Reduction reduction, double divisor, bool root)
      : reduction_(std::move(reduction)),
        writer_(target, kDType<Value>, kIsArg ? Stages{} : reduction_.schedule().writes,
                reduction_.schedule().y.type),
        divisor_(divisor),
        root_(root) {
    if constexpr (kIsArg) {
      using Extreme = decltype(Total{}.best.value());
      if (reduction_.schedule().extremes)
        extremes_.emplace(writer_for(target, kDType<Extreme>, reduction_.schedule()));
    }
  }

  void run(Slots slots) const override {
    const ReductionSchedule& s = reduction_.schedule();
    reduction_.for_each_total<Total>(slots, false, [&](const Tile& tile, const Total* totals) {
      write(slots, tile, totals, destination_of(s.y, slots, tile));
    });
  }

 private:
  void write(Slots slots, const Tile& tile, const Total* totals, const Destination& to) const {
    const Index count = to.count();
    const Scratch scratch(count * kSize<Value>);
    Value* results = scratch.as<Value>();
    for (Index i = 0; i < count; ++i) results[i] = totals[i].value();
    if constexpr (std::is_floating_point_v<Value>) {
      for (Index i = 0; divisor_ != 1 && i < count; ++i) results[i] /= divisor_;
      for (Index i = 0; root_ && i < count; ++i) results[i] = std::sqrt(results[i]);
      reduction_.rescue_variances<Value>(slots, tile, scratch.data(), divisor_, root_);
    }
    writer_.write(results, to);
    if constexpr (kIsArg) {
      if (!extremes_) return;
      auto* values = scratch.as<decltype(totals->best.value())>();
      for (Index i = 0; i < count; ++i) values[i] = totals[i].best.value();
      extremes_->write(values,
                       destination_of(*reduction_.schedule().extremes, slots, tile, kOther));
    }
  }

  Reduction reduction_;
  MapChain writer_;
  std::optional<MapChain> extremes_;
  double divisor_;
  bool root_;
};

}  // namespace

StepPtr make_reduce(const Target& target, Fold fold, ReductionSchedule schedule, double divisor,
                    bool root) {
  const bool floats = is_float(schedule.lane);
  const bool wraps = !floats && !is_float(schedule.y.type) && schedule.writes.empty();
  const bool gives_indices = fold == Fold::kArgMin || fold == Fold::kArgMax;
  Reduction reduction(target, fold, std::move(schedule));
  if (reduction.is_short()) {
    return std::make_shared<ShortReduceStep>(target, std::move(reduction), gives_indices, divisor,
                                             root);
  }
  const auto make = [&]<class Total>(Total) -> StepPtr {
    return std::make_shared<LongReduceStep<Total>>(target, std::move(reduction), divisor, root);
  };
  const auto make_extreme = [&]<class T>(T) {
    if (fold == Fold::kMin) return make(ExtremeTotal<T, false>{});
    if (fold == Fold::kMax) return make(ExtremeTotal<T, true>{});
    return fold == Fold::kArgMin ? make(ArgTotal<T, false>{}) : make(ArgTotal<T, true>{});
  };
  if (fold == Fold::kDeviations) return make(VarianceTotal{});
  if (fold == Fold::kProduct) return floats ? make(ProductTotal{}) : make(WrappedProductTotal{});
  if (fold == Fold::kSum || fold == Fold::kSumSquares) {
    return wraps ? make(SumTotal<std::uint64_t>{}) : make(SumTotal<double>{});
  }
  return floats ? make_extreme(double{}) : make_extreme(std::int64_t{});
}

}  // namespace lanewise
