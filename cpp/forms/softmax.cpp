#include "forms/softmax.h"

#include "forms/chain.h"
#include "runtime/dispatch.h"

namespace lanewise {
namespace {

// A vector that reaches into the next row must wait for stores to it, so shorter rows than this
// keep their exponentials apart.
constexpr Index kLongRowBytes = 2048;

class SoftmaxStep : public Step {
 public:
  SoftmaxStep(const Target& target, SoftmaxSchedule schedule)
      : s_(std::move(schedule)),
        line_(s_.nest.loop(-1)),
        size_(size_of(s_.lane)),
        pitch_(round_up(line_.extent * size_, kCacheLine)),
        reader_(target, s_.x.type, {}, s_.lane),
        writer_(target, s_.lane, {}, s_.y.type),
        kernel_(required(kernels_of(target, s_.lane).softmax(s_.takes_log))),
        stages_x_(!reader_.copies() || line_.stride[kX] != size_),
        stages_y_(!writer_.copies() || line_.stride[kY] != size_) {}

  void run(Slots slots) const override {
    const bool stages = stages_x_ || stages_y_ || pitch_ < kLongRowBytes;
    s_.nest.share([&](Index begin, Index end) {
      const Scratch staged(stages ? s_.nest.loop(-2).tile * pitch_ : 0);
      s_.nest.for_each(begin, end, [&](const Tile& tile) { run_tile(slots, tile, staged.data()); });
    });
  }

 private:
  void run_tile(Slots slots, const Tile& tile, Byte* staged) const {
    const Index rows = tile.size(-2), x_stride = tile.stride(-2, kX),
                y_stride = tile.stride(-2, kY);
    const Byte* x = s_.x.in(slots) + tile.offset(kX);
    Byte* y = s_.y.in(slots) + tile.offset(kY);
    if (stages_x_)
      reader_.run(x, staged, {rows, x_stride, pitch_}, {line_.extent, line_.stride[kX], size_});
    kernel_({.x = stages_x_ ? staged : x,
             .powers = staged ? staged : y,
             .y = stages_y_ ? staged : y,
             .x_stride = stages_x_ ? pitch_ : x_stride,
             .powers_stride = staged ? pitch_ : y_stride,
             .y_stride = stages_y_ ? pitch_ : y_stride,
             .rows = rows,
             .columns = line_.extent,
             .x_ahead = stages_x_ ? 0 : s_.x.ahead(slots, rows * x_stride),
             .y_ahead = staged ? 0 : kLookahead / 4});
    if (stages_y_)
      writer_.run(staged, y, {rows, pitch_, y_stride}, {line_.extent, size_, line_.stride[kY]});
  }

  SoftmaxSchedule s_;
  Loop line_;
  Index size_, pitch_;
  MapChain reader_, writer_;
  SoftmaxKernel kernel_;
  bool stages_x_, stages_y_;
};

}  // namespace

StepPtr make_softmax(const Target& target, SoftmaxSchedule schedule) {
  return std::make_shared<SoftmaxStep>(target, std::move(schedule));
}

}  // namespace lanewise
