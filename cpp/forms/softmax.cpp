#include "forms/softmax.h"

#include "forms/chain.h"
#include "runtime/dispatch.h"

namespace lanewise {
namespace {

// A logarithm is subtracted after the maximum, since their sum would round it away.
Stages last_stage(const SoftmaxSchedule& s) {
  return {{s.takes_log ? MapOp::kAffineClip : MapOp::kScale, s.lane, kUnbounded}};
}

template <class T>
class SoftmaxStep : public Step {
 public:
  SoftmaxStep(const Target& target, SoftmaxSchedule schedule)
      : s_(std::move(schedule)),
        kernels_(kernels_of(target, s_.lane)),
        reader_(target, s_.x.type, {}, s_.lane),
        writer_(target, s_.lane, last_stage(s_), s_.y.type, s_.streaming),
        maxima_(kernels_.fold(Fold::kMax, Direction::kAlong, s_.lane)),
        powers_(kernels_.powers(!s_.takes_log)),
        finish_(kernels_.pointwise(s_.takes_log ? Formula::kLog : Formula::kReciprocal, 0)),
        length_(s_.nest.loop(-1).extent),
        reads_directly_(reader_.copies() && s_.nest.loop(-1).stride[kX] == kSize<T>),
        writes_directly_(s_.y.type == s_.lane && s_.nest.loop(-1).stride[kY] == kSize<T> &&
                         !s_.streaming) {}

  void run(Slots slots) const override {
    const Index rows = s_.nest.loop(-2).tile;
    const bool stages = !reads_directly_ || !(writes_directly_ || s_.takes_log);
    s_.nest.share([&](Index begin, Index end) {
      const Scratch table(3 * rows * kSize<T>), staged(stages ? rows * length_ * kSize<T> : 0);
      s_.nest.for_each(begin, end, [&](const Tile& tile) {
        run_tile(slots, tile, table.as<T>(), staged.data());
      });
      writer_.finish();
    });
  }

 private:
  void run_tile(Slots slots, const Tile& tile, T* table, Byte* staged) const {
    const Index rows = tile.size(-2), row_bytes = length_ * kSize<T>;
    const Byte* x = s_.x.in(slots) + tile.offset(kX);
    Byte* const y = s_.y.in(slots) + tile.offset(kY);
    Index x_stride = tile.stride(-2, kX);
    const Index y_stride = tile.stride(-2, kY);
    const Byte* next = x + s_.x.ahead(slots, rows * x_stride);
    if (!reads_directly_) {
      reader_.run(x, staged, {rows, x_stride, row_bytes}, {length_, tile.stride(-1, kX), kSize<T>});
      x = staged;
      x_stride = row_bytes;
    }
    // The rows of an Affine.
    T *tops = table, *ones = tops + rows, *sums = ones + rows;
    maxima_({x, 1, 0, rows, length_, x_stride, kLookahead, false, nullptr, bytes_of(tops), 0});
    // Memory is idle during this pass, so it fetches both the next rows and this tile's results.
    Byte* powers = writes_directly_ || s_.takes_log ? y : staged;
    const Index powers_stride = powers == y ? y_stride : row_bytes;
    powers_({x, x_stride, powers, powers_stride, rows, length_, bytes_of(tops), bytes_of(sums),
             distance(x, next),
             powers == y    ? kLookahead / 4
             : s_.streaming ? 0
                            : distance(powers, y)});
    finish_({{{bytes_of(sums), 0, 0}, {}, {}}, bytes_of(sums), 0, 0, 1, rows, false});
    const StridedLoop columns{length_, kSize<T>, tile.stride(-1, kY)};
    if (!s_.takes_log) {
      return writer_.run(powers, y, {rows, powers_stride, y_stride}, columns,
                         {bytes_of(sums), 0, Coefficients::kPerRow});
    }
    std::fill_n(ones, rows, 1);
    for (Index i = 0; i < rows; ++i) sums[i] = -sums[i];
    writer_.run(x, y, {rows, x_stride, y_stride}, columns,
                {bytes_of(table), rows, Coefficients::kPerRow});
  }

  SoftmaxSchedule s_;
  const Kernels& kernels_;
  MapChain reader_, writer_;
  FoldKernel maxima_;
  PowersKernel powers_;
  PointwiseKernel finish_;
  Index length_;
  bool reads_directly_, writes_directly_;
};

}  // namespace

StepPtr make_softmax(const Target& target, SoftmaxSchedule schedule) {
  return with_float(schedule.lane, [&]<class T>(T) -> StepPtr {
    return std::make_shared<SoftmaxStep<T>>(target, std::move(schedule));
  });
}

}  // namespace lanewise
