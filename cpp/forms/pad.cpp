#include "forms/pad.h"

#include <limits>

#include "forms/shuffle.h"
#include "forms/transfer.h"

namespace lanewise {
namespace {

// Outputs along one axis that read evenly spaced inputs.
struct Source {
  Index first, step, count;
  bool constant = false;
};

// Borders whose pixels are shorter than this many vectors are shuffled, a row at a time. Rows that
// are as short go a plane at a time.
constexpr Index kShortVectors = 2;
// Around rows from a cache line to this long, it is quickest to fill the whole tile first.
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

// Those whose lanes have elements of this size, if the target has them.
const Kernels* kernels_for(const Target& target, Index size) {
  return target.kernels(
      with_unsigned(size, []<class T>(T) { return kDType<std::make_signed_t<T>>; }));
}

class PadStep : public Step {
 public:
  PadStep(const Target& target, PadSchedule schedule) : s_(std::move(schedule)) {
    for (Index i = 0; i < kReadyRow; ++i) values_ += s_.value;
    if (s_.border == Border::kConstant && !s_.axes.empty()) {
      const Index row = s_.nest.loop(-1).extent, bytes = row * s_.y.size();
      has_background_ =
          s_.axes.back().extent < row && kCacheLine <= bytes && bytes <= kShortRowBytes;
    }
    if (const Kernels* kernels = kernels_for(target, s_.y.size())) {
      copy_ = kernels->map(MapOp::kConvert, kernels->lane, kernels->lane);
      if (!has_background_) plan_shuffle(*kernels);
    }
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
  // Looks for the most inner axes that are dense in both arrays, and worth shuffling as one block.
  void plan_shuffle(const Kernels& kernels) {
    Index inputs = 1, outputs = 1;
    for (int axes = 1; axes <= s_.nest.rank() && outputs < kShortVectors * kernels.lanes; ++axes) {
      const PadAxis& input = s_.axes.end()[-axes];
      const Loop& loop = s_.nest.loop(-axes);
      const bool is_dense = (input.extent == 1 || input.x_stride == inputs * s_.y.size()) &&
                            loop.stride[kY] == outputs * s_.y.size();
      if (!is_dense || input.extent == 0 || loop.tiles() > 1) return;
      inputs *= input.extent;
      outputs *= loop.extent;
      if (loop.extent == input.extent) continue;
      const auto origin = [&](Index output) { return origin_of(output, axes); };
      auto shuffle = Shuffle::plan(kernels, inputs, outputs, origin, s_.value);
      if (!shuffle) return;
      shuffle_.emplace(std::move(*shuffle));
      shuffled_axes_ = axes;
    }
  }

  // Of an element in a dense block of so many inner axes.
  Shuffle::Origin origin_of(Index output, int axes) const {
    Index input = 0, inner = 1, run = 1;
    bool is_unbroken = true;  // No axis inside this one is padded.
    for (int axis = -1; axis >= -axes; --axis) {
      const auto& [extent, before, x_stride] = s_.axes.end()[axis];
      const Index padded = s_.nest.loop(axis).extent, at = output % padded;
      const Source source = source_at(s_.border, at - before, extent);
      if (source.constant) return {Shuffle::kFill, 1};
      if (is_unbroken && source.step == 1) run += (std::min(source.count, padded - at) - 1) * inner;
      is_unbroken &= padded == extent;
      input += source.first * inner;
      inner *= extent;
      output /= padded;
    }
    return {input, run};
  }

  // Sets a box to the constant.
  void set(Byte* y, std::span<const StridedLoop> box) const {
    std::array<StridedLoop, kMaxLoops> storage;
    std::ranges::transform(box, storage.begin(), [](StridedLoop loop) {
      return StridedLoop{loop.extent, 0, loop.y_stride};
    });
    const auto loops = collapse(std::span(storage).first(box.size()));
    const Byte* values = bytes_of(values_.data());
    const Index size = s_.y.size();
    if (!copy_ || loops.size() != 1 || loops[0].y_stride != size)
      return copy_box(values, y, loops, size);
    // One long run is quicker as copies of a ready row, by the kernel that prefetches.
    const Index rows = loops[0].extent / kReadyRow, row = kReadyRow * size;
    copy_({values, 0, y, row, rows, kReadyRow, &kNoParameters, {}, false, 0, kLookahead});
    map_run(copy_, values, y + rows * row, loops[0].extent % kReadyRow);
  }

  // Chooses the box's loops from `axis` inwards, and copies each box that results.
  void fill(const Tile& tile, int axis, const Byte* x, Byte* y, bool constant,
            std::span<StridedLoop> box) const {
    if (shuffle_ && !constant && axis == -shuffled_axes_) {
      return shuffle_->run(x, y, box.first(box.size() - shuffled_axes_));
    }
    if (axis == 0) return constant ? set(y, box) : copy_box(x, y, box, s_.y.size(), {copy_});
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

  PadSchedule s_;
  MapKernel copy_ = nullptr;  // It prefetches.
  bool has_background_ = false;
  std::optional<Shuffle> shuffle_;
  int shuffled_axes_ = 0;
  std::string values_;
};

}  // namespace

StepPtr make_pad(const Target& target, PadSchedule schedule) {
  return std::make_shared<PadStep>(target, std::move(schedule));
}

}  // namespace lanewise
