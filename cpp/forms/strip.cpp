#include "forms/strip.h"

#include "runtime/dispatch.h"

namespace lanewise {
namespace {

enum : int { kPlanes = -3, kRows, kColumns };

// Rows up to this long are read well by fetching the next tile during this one. Longer ones are
// each a stream of their own, and are fetched a few strips ahead.
constexpr Index kShortRowBytes = 1024;
constexpr Index kColumnsAhead = 64;

class StripStep : public Step {
 public:
  StripStep(StripKernel kernel, StripSchedule schedule) : kernel_(kernel), s_(std::move(schedule)) {
    const Loop &planes = s_.nest.loop(kPlanes), &rows = s_.nest.loop(kRows);
    const WindowAxis &height = s_.axes[0], &width = s_.axes[1];
    const auto ahead = [&](Index plane, Index row, Index column) {
      if (width.extent * s_.x.size() > kShortRowBytes) return kColumnsAhead * column;
      return rows.tile < rows.extent ? rows.tile * row : planes.tile * plane;
    };
    constant_ = {.planes = 0,
                 .x_plane = planes.stride[kX],
                 .y_plane = planes.stride[kY],
                 .index_plane = planes.stride[kExtra],
                 .x_row = height.x_stride,
                 .y_row = rows.stride[kY],
                 .index_row = rows.stride[kExtra],
                 .index_size = s_.indices ? s_.indices->size() : 0,
                 .rows = axis_of(height),
                 .columns = axis_of(width),
                 .zero_point = s_.zero_point};
    StripTile& t = constant_;
    t.x_ahead = ahead(t.x_plane, t.x_row * height.step, s_.x.size() * width.step);
    t.y_ahead = ahead(t.y_plane, t.y_row, s_.y.size());
    t.index_ahead = ahead(t.index_plane, t.index_row, t.index_size);
  }

  void run(Slots slots) const override {
    s_.nest.share([&](Index begin, Index end) {
      StripTile t = constant_;
      t.x_ahead = s_.x.ahead(slots, t.x_ahead);
      s_.nest.for_each(begin, end, [&](const Tile& tile) {
        const auto plane_of = [&](const Operand& operand, Walk walk) {
          return operand.in(slots) + tile.offset(walk) -
                 tile.start(kRows) * tile.stride(kRows, walk) -
                 tile.start(kColumns) * tile.stride(kColumns, walk);
        };
        t.x = plane_of(s_.x, kX);
        t.y = plane_of(s_.y, kY);
        if (s_.indices) t.indices = plane_of(*s_.indices, kExtra);
        t.planes = tile.size(kPlanes);
        t.rows.begin = tile.start(kRows);
        t.rows.end = t.rows.begin + tile.size(kRows);
        t.columns.begin = tile.start(kColumns);
        t.columns.end = t.columns.begin + tile.size(kColumns);
        kernel_(t);
      });
    });
  }

 private:
  StripAxis axis_of(const WindowAxis& axis) const {
    return {.extent = axis.extent,
            .before = axis.before,
            .counted_begin = s_.exclude_padding ? 0 : -axis.before,
            .counted_end = axis.extent + (s_.exclude_padding ? 0 : axis.after)};
  }

  StripKernel kernel_;
  StripSchedule s_;
  StripTile constant_;  // The arguments that are the same for every tile.
};

}  // namespace

StepPtr make_strips(const Target& target, StripSchedule schedule) {
  const WindowAxis& width = schedule.axes[1];
  const Fold fold = schedule.indices ? Fold::kArgMax : schedule.fold;
  const StripKernel kernel =
      kernels_of(target, schedule.lane)
          .strip(fold, schedule.x.type, width.size, width.step, width.extent);
  return kernel ? std::make_shared<StripStep>(kernel, std::move(schedule)) : nullptr;
}

}  // namespace lanewise
