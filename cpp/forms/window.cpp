#include "forms/window.h"

#include <limits>

#include "forms/picks.h"
#include "forms/window_band.h"
#include "runtime/dispatch.h"

namespace lanewise {
namespace {

using namespace window;

// A margin's position: later than any real tap's, with room for a tap's own to be added. A lane of
// 32 bits takes its first bytes.
constexpr std::int64_t kMarginPosition = 1 << 30;

class WindowStep : public Step {
 public:
  WindowStep(const Target& target, WindowSchedule schedule)
      : kernels_(kernels_of(target, schedule.lane)),
        s_(std::move(schedule)),
        depth_(s_.axes[0]),
        height_(s_.axes[1]),
        width_(s_.axes[2]),
        parts_(s_.indices ? 2 : 1),
        size_(size_of(s_.lane)),
        fold_(s_.indices ? Fold::kArgMax : s_.fold),
        stored_(s_.reads.empty() && kernels_.window({fold_, s_.x.type, s_.lane, 1, false})
                    ? s_.x.type
                    : s_.lane),
        reader_(target, s_.x.type, s_.reads, stored_),
        writer_(target, s_.lane, s_.writes, s_.y.type) {
    const Loop &columns = s_.nest.loop(kWidth), &channels = s_.nest.loop(kChannels);
    const Index y_size = s_.y.size();
    const bool dense_pixels = channels.extent == 1 || channels.stride[kY] == y_size;
    const bool dense_rows = columns.extent == 1 || columns.stride[kY] == channels.extent * y_size;

    const int step = s_.flat && !s_.picked ? static_cast<int>(width_.step) : 1;
    WindowVariant last{fold_, stored_, s_.y.type, step, false, s_.picked > 0};
    if (s_.separable) {
      down_ = required(kernels_.window({fold_, stored_, s_.lane, 1, false}));
      if (fold_ == Fold::kSumSquares) last.fold = Fold::kSum;
      last.x = s_.lane;
      last.reads_positions = parts_ == 2;
    }
    staged_ = s_.indices || !dense_pixels || (s_.flat && !dense_rows) || !s_.writes.empty() ||
              !kernels_.window(last);
    if (staged_) last.y = s_.lane;
    along_ = required(kernels_.window(last));
    if (!s_.separable) single_ = required(kernels_.window({fold_, stored_, last.y, 1, false}));
    if (s_.indices) index_ = required(kernels_.index(s_.indices->type));

    if (s_.picked) choose_picks(channels.extent);

    const Index inputs = (columns.tile - 1) * width_.step + width_.span();
    const Index pixels = s_.flat ? inputs : std::min(inputs, width_.extent);
    row_bytes_ = round_up(pixels * channels.tile * size_, kCacheLine);
    const Index rows = rows_per_tile();
    // One spare line aligns the first real column, and the others take what is read past the end.
    rows_bytes_ = s_.separable ? rows * row_bytes_ + (kMaxWindowStep + 2) * kCacheLine : 0;
    staged_bytes_ = staged_ ? rows * columns.tile * channels.tile * size_ : 0;
    // Only outputs at the ends of a row can have a divisor of their own.
    const auto short_at = [&](Index i) {
      return width_.run_at(i, i + 1, s_.exclude_padding).divisor != width_.size;
    };
    uneven_divisors_ = has_margins() && averages() && (short_at(0) || short_at(columns.extent - 1));
  }

  void run(Slots slots) const override {
    s_.nest.share([&](Index begin, Index end) {
      const Scratch rows(parts_ * rows_bytes_);
      const Scratch staged(parts_ * staged_bytes_);
      const Scratch divisors(uneven_divisors_ ? row_bytes_ + kCacheLine : 0);
      const Memory memory{rows.data(), staged.data(), divisors.data()};
      Index prepared_for = -1;
      s_.nest.for_each(begin, end, [&](const Tile& tile) {
        if (has_margins() && prepared_for != tile.start(kWidth)) prepare_columns(tile, memory);
        prepared_for = tile.start(kWidth);
        const Run depth =
            depth_.run_at(tile.start(kDepth), tile.start(kDepth) + 1, s_.exclude_padding);
        height_.for_each_run(
            tile.start(kHeight), tile.size(kHeight), s_.exclude_padding,
            [&](const Run& height) { pool({s_, tile, depth, height}, slots, memory); });
      });
    });
  }

 private:
  struct Memory {
    Byte *rows, *staged, *divisors;
  };

  // The input columns [begin, end) that a tile's windows cover, and the real ones among them.
  struct Columns {
    Index begin, end, real_begin, real_end;
  };

  bool has_margins() const { return s_.flat && s_.separable; }
  // Several rows are read at once, and share what memory can have in flight.
  Index ahead() const { return s_.prefetch ? kLookahead / 2 : 0; }
  bool averages() const { return s_.fold != Fold::kMax; }
  Index rows_per_tile() const { return s_.nest.loop(kPlanes).tile * s_.nest.loop(kHeight).tile; }

  Columns columns_of(const Tile& tile) const {
    const Index begin = width_.origin(tile.start(kWidth));
    const Index end = begin + (tile.size(kWidth) - 1) * width_.step + width_.span();
    return {begin, end, std::max<Index>(begin, 0), std::min(end, width_.extent)};
  }

  void choose_picks(Index channels) {
    // The second vector ends with the last pixel, so that nothing is read past a row.
    const Index pitch = width_.step * channels;
    picks_.emplace(kernels_, (s_.picked - 1) * pitch + channels - kernels_.lanes);
    for (Index i = 0; i < s_.picked * channels; ++i)
      picks_->take(i, i / channels * pitch + i % channels);
  }

  // Where the first real column of the first scratch row lies: on a cache line, after its margin.
  Index margin_bytes(const Tile& tile) const {
    const Columns columns = columns_of(tile);
    const Index margin = s_.flat ? (columns.real_begin - columns.begin) * tile.size(kChannels) : 0;
    return round_up(margin * size_, kCacheLine);
  }

  // Fills the margins and the divisors, which every tile over the same columns then shares.
  void prepare_columns(const Tile& tile, const Memory& memory) const {
    const Columns columns = columns_of(tile);
    const Index channels = tile.size(kChannels), rows = rows_per_tile();
    const auto fill_margins = [&](Byte* part, auto value) {
      const auto fill = [&](Index from, Index to) {
        if (from == to) return;
        Byte* start = part + margin_bytes(tile) + (from - columns.real_begin) * channels * size_;
        copy_box(bytes_of(&value), start,
                 {{rows, 0, row_bytes_}, {(to - from) * channels, 0, size_}}, size_);
      };
      fill(columns.begin, columns.real_begin);
      fill(columns.real_end, columns.end);
    };
    if (s_.indices) fill_margins(memory.rows + rows_bytes_, kMarginPosition);
    with_lane(s_.lane, [&]<class Lane>(Lane) {
      using Limits = std::numeric_limits<Lane>;
      const Lane lowest = Limits::has_infinity ? -Limits::infinity() : Limits::min();
      fill_margins(memory.rows, averages() ? Lane{} : lowest);
      if (!uneven_divisors_) return;
      const Index begin = tile.start(kWidth);
      width_.for_each_run(begin, tile.size(kWidth), s_.exclude_padding, [&](const Run& run) {
        std::fill_n(reinterpret_cast<Lane*>(memory.divisors) + (run.begin - begin) * channels,
                    run.count * channels, static_cast<Lane>(run.divisor));
      });
    });
  }

  static Taps taps_of(const WindowAxis& axis, Index count, Index stride) {
    return {count, axis.dilation * stride, axis.dilation * axis.index_stride,
            std::min(count, axis.step)};
  }

  static Index position_of(const WindowAxis& axis, const Run& run) {
    return run.first_tap * axis.dilation * axis.index_stride;
  }

  // Runs a kernel over a band's planes, rows and `pixels`, in the order that suits it.
  void slide(WindowKernel kernel, WindowTile t, const Band& band, const Image& x, const Image& y,
             StridedLoop pixels) const {
    t.x = x.data;
    t.y = y.data;
    t.x_part_offset = x.part_offset;
    t.y_part_offset = y.part_offset;
    t.loops[0] = {band.planes(), x.plane, y.plane};
    t.loops[1] = {band.height.count, x.row, y.row};
    t.loops[2] = pixels;
    collapse(t.loops);
    // Short rows go kChains at a time, so the innermost loop should not leave many places empty.
    const auto fill_of = [](Index n) {
      return static_cast<float>(n) / static_cast<float>(round_up(n, kChains));
    };
    constexpr float kGoodFill = 0.85f;
    for (const int i : {1, 0}) {
      const float fill = fill_of(t.loops[2].extent);
      if (t.length < kChains * kernels_.lanes && fill < kGoodFill && t.loops[i].extent >= kChains &&
          fill_of(t.loops[i].extent) > fill) {
        std::swap(t.loops[i], t.loops[2]);
      }
    }
    kernel(t);
  }

  // Folds depth and height into the scratch rows. Both images start at the first real column.
  void fold_down(const Band& band, Image x, const Image& rows, Index pixels, Index x_ahead) const {
    WindowTile t{};
    t.outer = taps_of(depth_, band.depth.taps, depth_.x_stride);
    t.inner = taps_of(height_, band.height.taps, height_.x_stride);
    t.position = position_of(depth_, band.depth) + position_of(height_, band.height);
    t.divisor = {1, 1};
    t.zero_point = s_.zero_point;
    t.x_ahead = x_ahead;
    const Scratch converted(reader_.copies() ? 0
                                             : band.converted_rows() * band.depth.taps *
                                                   band.planes() * pixels * rows.pixel);
    if (!reader_.copies()) band.convert(reader_, pixels, converted.data(), x, t);
    const bool dense = x.pixel == band.channels() * size_of(stored_);
    t.length = (dense ? pixels : 1) * band.channels();
    slide(down_, t, band, x, rows, {dense ? 1 : pixels, x.pixel, rows.pixel});
  }

  // Folds the width, and the height too if `x` is the input. `x` starts at column `first_column`.
  void fold_along(const Band& band, const Image& x, Index first_column, const Image& y,
                  const Byte* divisors, Index x_ahead) const {
    const Index begin = band.tile.start(kWidth);
    const auto fold_run = [&](const Run& run) {
      const bool fills_vector = run.count >= (s_.picked ? s_.picked : kernels_.lanes);
      const bool flat = s_.flat && (s_.separable || width_.step == 1 || fills_vector);
      WindowTile t{};
      t.outer = taps_of(height_, s_.separable ? 1 : band.height.taps, height_.x_stride);
      t.inner = taps_of(width_, run.taps, x.pixel);
      if (flat) t.inner.fresh = 1;  // The vector under one tap spans the others.
      t.position =
          position_of(width_, run) + (s_.separable ? 0 : position_of(height_, band.height));
      const double divisor = static_cast<double>(band.depth.divisor) *
                             static_cast<double>(band.height.divisor) *
                             static_cast<double>(run.divisor);
      t.divisor = {divisor, averages() && !is_float(s_.lane) ? static_cast<Index>(divisor) : 1};
      t.zero_point = s_.separable ? 0 : s_.zero_point;
      t.y_zero_point = s_.zero_point;
      t.column_divisors = divisors;
      if (picks_) t.picks = picks_->picks();
      t.picked = s_.picked * band.channels();
      t.step = width_.step;
      t.x_ahead = s_.separable ? 0 : x_ahead;
      t.y_ahead = staged_ ? 0 : ahead() / 2;
      t.root = s_.fold == Fold::kSumSquares;
      t.length = (flat ? run.count : 1) * band.channels();
      Image from = x, to = y;
      from.data += (run.first_input - first_column) * x.pixel;
      to.data += (run.begin - begin) * y.pixel;
      slide(flat || s_.separable ? along_ : single_, t, band, from, to,
            {flat ? 1 : run.count, width_.step * x.pixel, y.pixel});
    };
    if (!has_margins())
      return width_.for_each_run(begin, band.columns(), s_.exclude_padding, fold_run);
    fold_run(
        {begin, band.columns(), 0, width_.size, width_.origin(begin), divisors ? 1 : width_.size});
  }

  void pool(const Band& band, Slots slots, const Memory& memory) const {
    const Tile& tile = band.tile;
    const Columns columns = columns_of(tile);
    const Index pixel = band.channels() * size_, x_ahead = s_.x.ahead(slots, ahead());
    Image x{s_.x.in(slots) + tile.offset(kX) + band.depth.first_input * depth_.x_stride +
                band.height.first_input * height_.x_stride + columns.real_begin * width_.x_stride,
            tile.stride(kPlanes, kX), height_.step * height_.x_stride, width_.x_stride, 0};
    if (s_.separable) {
      const Image rows{memory.rows + margin_bytes(tile), band.height.count * row_bytes_, row_bytes_,
                       pixel, rows_bytes_};
      fold_down(band, x, rows, columns.real_end - columns.real_begin, x_ahead);
      x = rows;
    }
    const Destination to = band.destination(s_.y, kY, slots);
    if (!staged_) {
      const Image y{to.data, to.axes[0].stride, to.axes[1].stride, to.axes[2].stride, 0};
      return fold_along(band, x, columns.real_begin, y, memory.divisors, x_ahead);
    }
    const Index row = band.columns() * pixel;
    const Image y{memory.staged, band.height.count * row, row, pixel, staged_bytes_};
    fold_along(band, x, columns.real_begin, y, memory.divisors, x_ahead);
    writer_.write(memory.staged, to);
    if (s_.indices) {
      band.write_indices(index_, memory.staged + staged_bytes_,
                         band.destination(*s_.indices, kExtra, slots));
    }
  }

  const Kernels& kernels_;
  WindowSchedule s_;
  const WindowAxis &depth_, &height_, &width_;
  Index parts_, size_;
  Fold fold_;
  DType stored_;  // The type that the first pass reads.
  MapChain reader_, writer_;
  std::optional<PickTable> picks_;
  WindowKernel down_ = nullptr, along_ = nullptr;
  // Without margins: for outputs that are too few to take a step together, which go one at a time.
  WindowKernel single_ = nullptr;
  IndexKernel index_ = nullptr;
  bool staged_;  // Results pass through scratch on their way to `y`.
  bool uneven_divisors_;

  Index row_bytes_, rows_bytes_, staged_bytes_;
};

}  // namespace

StepPtr make_window(const Target& target, WindowSchedule schedule) {
  return std::make_shared<WindowStep>(target, std::move(schedule));
}

}  // namespace lanewise
