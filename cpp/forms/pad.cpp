#include "forms/pad.h"

#include <limits>

#include "forms/transfer.h"

namespace lanewise {
namespace {

// Outputs along one axis that read evenly spaced inputs.
struct Source {
  Index first, step, count;
  bool constant = false;
};

// Around rows this short, filling the whole tile first is quicker than filling each border.
constexpr Index kShortRowBytes = 256;
constexpr Index kReadyRow = 256;  // Copies of the constant that a step keeps.
constexpr Index kEndless = std::numeric_limits<Index>::max();

// The longest source that starts at input position `i`, which may lie outside [0, n).
Source source_at(Border border, Index i, Index n) {
  if (0 <= i && i < n) return {i, 1, n - i};
  const Index to_inside = i < 0 ? -i : kEndless;
  if (border == Border::kConstant) return {0, 0, to_inside, true};
  if (border == Border::kEdge || n == 1) return {i < 0 ? 0 : n - 1, 0, to_inside};
  const Index period = border == Border::kWrap ? n : border == Border::kReflect ? 2 * n - 2 : 2 * n;
  const Index phase = (i % period + period) % period;
  if (phase < n) return {phase, 1, n - phase};
  return {period - phase - (border == Border::kSymmetric), -1, period - phase};
}

// The kernel that copies elements of this size and prefetches, if the target has such lanes.
MapKernel copy_kernel(const Target& target, Index size) {
  const DType lane = with_unsigned(size, []<class T>(T) { return kDType<std::make_signed_t<T>>; });
  const Kernels* kernels = target.kernels(lane);
  return kernels ? kernels->map(MapOp::kConvert, lane, lane) : nullptr;
}

class PadStep : public Step {
 public:
  PadStep(const Target& target, PadSchedule schedule)
      : copy_rows_(copy_kernel(target, schedule.y.size())),
        s_(std::move(schedule)),
        has_background_(s_.border == Border::kConstant && !s_.axes.empty() &&
                        s_.axes.back().extent < s_.nest.loop(-1).extent &&
                        s_.nest.loop(-1).extent * s_.y.size() <= kShortRowBytes) {
    for (Index i = 0; i < kReadyRow; ++i) values_ += s_.value;
  }

  void run(Slots slots) const override {
    s_.nest.share([&](Index begin, Index end) {
      std::array<StridedLoop, kMaxLoops> box;
      s_.nest.for_each(begin, end, [&](const Tile& tile) {
        const auto fill_tile = [&](bool constant) {
          fill(tile, -s_.nest.rank(), s_.x.in(slots), s_.y.in(slots) + tile.offset(kY), constant,
               std::span(box).first(s_.axes.size()));
        };
        if (has_background_) fill_tile(true);
        fill_tile(false);
      });
    });
  }

 private:
  // Sets a box to the constant.
  void set(Byte* y, std::span<const StridedLoop> box) const {
    std::array<StridedLoop, kMaxLoops> storage;
    std::ranges::transform(box, storage.begin(), [](StridedLoop loop) {
      return StridedLoop{loop.extent, 0, loop.y_stride};
    });
    const auto loops = collapse(std::span(storage).first(box.size()));
    const Byte* values = bytes_of(values_.data());
    const Index size = s_.y.size();
    if (!copy_rows_ || loops.size() != 1 || loops[0].y_stride != size)
      return copy_box(values, y, loops, size);
    // One long run is quicker as copies of a ready row, by the kernel that prefetches.
    const Index rows = loops[0].extent / kReadyRow, row = kReadyRow * size;
    copy_rows_({values, 0, y, row, rows, kReadyRow, &kNoParameters, {}, false, 0, kLookahead});
    map_run(copy_rows_, values, y + rows * row, loops[0].extent % kReadyRow);
  }

  // Chooses the box's loops from `axis` inwards, and copies each box that results.
  void fill(const Tile& tile, int axis, const Byte* x, Byte* y, bool constant,
            std::span<StridedLoop> box) const {
    if (axis == 0) {
      return constant ? set(y, box) : copy_box(x, y, box, s_.y.size(), copy_rows_);
    }
    const PadAxis& input = s_.axes.end()[axis];
    const Index y_stride = tile.stride(axis, kY), size = tile.size(axis);
    const Index origin = tile.start(axis) - input.before;
    const auto fill_between = [&](Index begin, Index end) {
      while (begin < end) {
        const Source source = constant ? Source{0, 0, kEndless, true}
                                       : source_at(s_.border, origin + begin, input.extent);
        const Index count = std::min(source.count, end - begin);
        box.end()[axis] = {count, source.step * input.x_stride, y_stride};
        if (constant || !source.constant || !has_background_) {
          fill(tile, axis + 1, x + source.first * input.x_stride, y + begin * y_stride,
               source.constant, box);
        }
        begin += count;
      }
    };
    // The inside goes before the border that precedes it: its copy brings both into the cache.
    const Index inside = constant ? 0 : std::clamp<Index>(-origin, 0, size);
    fill_between(inside, size);
    fill_between(0, inside);
  }

  MapKernel copy_rows_;
  PadSchedule s_;
  bool has_background_;
  std::string values_;
};

}  // namespace

StepPtr make_pad(const Target& target, PadSchedule schedule) {
  return std::make_shared<PadStep>(target, std::move(schedule));
}

}  // namespace lanewise
