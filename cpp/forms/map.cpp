#include "forms/map.h"

#include <algorithm>

#include "runtime/dispatch.h"

namespace lanewise {

namespace {

class MapStep : public Step {
 public:
  MapStep(const Target& target, MapSchedule schedule)
      : s_(std::move(schedule)), chain_(target, s_.x.type, s_.stages, s_.y.type, s_.streaming) {
    if (!s_.least_norm) return;
    const DType lane = std::ranges::find(s_.stages, MapOp::kScale, &Stage::op)->lane;
    // Squares that may be out of the lanes' range are inverted before they are rounded to it.
    const DType squares = size_of(s_.coefficients->type) > size_of(lane) ? DType::kFloat64 : lane;
    norms_.emplace(Norms{kernels_of(target, squares),
                         {target, s_.coefficients->type, {}, squares},
                         {target, squares, {}, lane}});
  }

  void run(Slots slots) const override {
    s_.nest.share([&](Index begin, Index end) {
      if (chain_.copies() && s_.nest.rank() > 2) {
        return s_.nest.for_each(begin, end, [&](const Tile& tile) { copy_tile(slots, tile); });
      }
      std::optional<RepeatedCoefficients> kept;
      if (s_.coefficients && !s_.least_norm) kept.emplace();
      s_.nest.for_each_plane(begin, end, [&](const Tile& tile, const Strides& at) {
        run_tile(slots, tile, at, kept ? &*kept : nullptr);
      });
      chain_.finish();
    });
  }

 private:
  struct Norms {
    const Kernels& kernels;
    MapChain read, round;
  };

  static StridedLoop loop_of(const Tile& tile, int i) {
    return {tile.size(i), tile.stride(i, kX), tile.stride(i, kY)};
  }

  // All its planes at once, since small ones take less time to move than to start.
  void copy_tile(Slots slots, const Tile& tile) const {
    StridedLoop loops[] = {loop_of(tile, -3), loop_of(tile, -2), loop_of(tile, -1)};
    chain_.run(s_.x.in(slots) + tile.offset(kX), s_.y.in(slots) + tile.offset(kY), loops);
  }

  void run_tile(Slots slots, const Tile& tile, const Strides& at,
                RepeatedCoefficients* kept) const {
    const auto varies = [&](int i) { return tile.size(i) > 1 && tile.stride(i, kExtra) != 0; };
    const int axis = varies(-1) ? -1 : -2;
    const Index count = varies(axis) ? tile.size(axis) : 1;
    const Scratch factors(s_.least_norm ? count * kSize<double> : 0);
    Coefficients coefficients{};
    if (s_.coefficients) {
      const Byte* values = s_.coefficients->in(slots) + at[kExtra];
      if (s_.least_norm) {
        invert_norms(values, tile.stride(axis, kExtra), count, factors.data());
        values = factors.data();
      }
      coefficients = {values, s_.coefficient_spacing,
                      varies(-1)   ? Coefficients::kPerColumn
                      : varies(-2) ? Coefficients::kPerRow
                                   : Coefficients::kPerTile};
    }
    chain_.run(s_.x.in(slots) + at[kX], s_.y.in(slots) + at[kY], loop_of(tile, -2),
               loop_of(tile, -1), coefficients, kept, s_.x.ahead(slots, 0));
  }

  void invert_norms(const Byte* squares, Index stride, Index count, Byte* factors) const {
    const Scratch wide(norms_->round.copies() ? 0 : count * kSize<double>);
    Byte* values = norms_->round.copies() ? factors : wide.data();
    norms_->read.read(squares, stride, count, values);
    norms_->kernels.inverse_norms(values, values, count, *s_.least_norm);
    if (values != factors) norms_->round.read(values, kSize<double>, count, factors);
  }

  MapSchedule s_;
  MapChain chain_;
  std::optional<Norms> norms_;
};

}  // namespace

StepPtr make_map(const Target& target, MapSchedule schedule) {
  return std::make_shared<MapStep>(target, std::move(schedule));
}

}  // namespace lanewise
