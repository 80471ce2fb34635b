#include "forms/pointwise.h"

#include <algorithm>
#include <bit>

#include "runtime/dispatch.h"

namespace lanewise {
namespace {

constexpr Walk kWalks[kMaxOperands] = {kX, kExtra, kOther};
// Narrow rows are joined into rows about this long, which repay the start of a kernel's loop.
constexpr Index kJoinedBytes = 2048;
// Rows with a value of their own are joined only if they would leave most of a vector empty.
constexpr Index kNarrowRow = 8;

// Bytes cannot be widened to 64-bit lanes.
DType truth_in(DType lane) { return size_of(lane) == 8 ? DType::kInt64 : DType::kUInt8; }

bool gives_truth(Formula formula) {
  return Formula::kLess <= formula && formula <= Formula::kNotEqual;
}

class PointwiseStep : public Step {
 public:
  PointwiseStep(const Target& target, PointwiseSchedule schedule)
      : s_(std::move(schedule)),
        rows_(s_.nest.loop(-2)),
        columns_(s_.nest.loop(-1)),
        stored_(stored_type(kernels_of(target, s_.lane))),
        result_(gives_truth(s_.formula) ? truth_in(s_.lane) : stored_),
        writer_(target, result_, s_.writes, s_.y.type, s_.streaming),
        join_(rows_to_join()) {
    // A kernel takes some patterns of operands as one value a row. The others are spread out.
    unsigned offered = 0;
    for (Index i = 0; i < std::ssize(s_.x); ++i) {
      const bool is_scalar =
          !columns_.stride[kWalks[i]] && (join_ == 1 || !rows_.stride[kWalks[i]]);
      offered |= unsigned{is_scalar} << i;
    }
    const Kernels& kernels = kernels_of(target, s_.lane);
    unsigned scalars = offered;
    while (!(kernel_ = kernels.pointwise(s_.formula, scalars, stored_)) && scalars)
      scalars = (scalars - 1) & offered;
    required(kernel_);
    for (Index i = 0; i < std::ssize(s_.x); ++i) add_source(target, i, scalars >> i & 1);
    writes_directly_ = writer_.copies() && is_dense(kY, s_.y.size());
  }

  void run(Slots slots) const override {
    const Index room = round_up(rows_.tile * columns_.tile * size_of(s_.lane), kCacheLine);
    s_.nest.share([&](Index begin, Index end) {
      const Scratch scratch(room * (staged_ + !writes_directly_));
      const Byte* held[kMaxOperands] = {};
      s_.nest.for_each_plane(begin, end, [&](const Tile& tile, const Strides& at) {
        run_tile(slots, tile, at, scratch.data(), room, held);
      });
      writer_.finish();
    });
  }

 private:
  struct Source {
    MapChain reader;
    Index size;  // Of what the kernel reads.
    Index row_stride, column_stride;
    bool is_scalar, is_direct;
  };

  // The type of all the arrays, if a kernel converts that by itself.
  DType stored_type(const Kernels& kernels) const {
    const DType type = s_.y.type;
    const bool are_alike = std::ranges::count(s_.x, type, &Operand::type) == std::ssize(s_.x);
    const bool is_plain = are_alike && s_.reads.empty() && s_.writes.empty();
    return is_plain && kernels.pointwise(s_.formula, 0, type) ? type : s_.lane;
  }

  Index rows_to_join() const {
    const Index width = columns_.extent, join = kJoinedBytes / (width * size_of(s_.lane));
    if (join < 2 || rows_.tile < 2 || columns_.tile < width) return 1;
    for (Index i = 0; i < std::ssize(s_.x); ++i) {
      const Index step = rows_.stride[kWalks[i]];
      if (step && step != width * s_.x[i].size() && width >= kNarrowRow) return 1;
    }
    if (rows_.stride[kY] != width * s_.y.size() && width >= kNarrowRow) return 1;
    return std::min(std::bit_ceil(static_cast<std::size_t>(join)), std::size_t(rows_.tile));
  }

  bool is_dense(Walk walk, Index size) const {
    return (columns_.stride[walk] == size || columns_.extent == 1) &&
           (join_ == 1 || rows_.stride[walk] == columns_.extent * size);
  }

  void add_source(const Target& target, Index i, bool is_scalar) {
    const bool is_truth = s_.formula == Formula::kWhere && i == 0;
    const DType type = is_truth ? truth_in(s_.lane) : is_scalar ? s_.lane : stored_;
    MapChain reader(target, is_truth ? DType::kUInt8 : s_.x[i].type, s_.reads, type);
    const bool is_direct = reader.copies() && (is_scalar || is_dense(kWalks[i], size_of(type)));
    staged_ += !is_direct;
    sources_.push_back({std::move(reader), size_of(type), rows_.stride[kWalks[i]],
                        columns_.stride[kWalks[i]], is_scalar, is_direct});
  }

  // Brings an operand into dense scratch. What does not vary is read once, and then repeated.
  void stage(const Source& source, const Byte* x, Index rows, Index columns, Byte* to) const {
    const Index width = source.is_scalar ? 1 : columns, height = source.row_stride ? rows : 1;
    const bool varies = source.column_stride || source.row_stride;
    source.reader.run(x, to, {height, source.row_stride, width * source.size},
                      {varies ? width : 1, source.column_stride, source.size});
    if (source.row_stride || source.is_scalar) return;
    repeat(to, (varies ? width : 1) * source.size, join_ * width * source.size);
  }

  // `held` has the address from which each operand's scratch was last filled.
  void run_tile(Slots slots, const Tile& tile, const Strides& at, Byte* spare, Index room,
                const Byte** held) const {
    const Index rows = tile.size(-2), columns = tile.size(-1), width = join_ * columns;
    PointwiseTile t;
    for (Index i = 0; i < std::ssize(sources_); ++i) {
      const Source& source = sources_[i];
      const Byte* x = s_.x[i].in(slots) + at[kWalks[i]];
      if (source.is_direct) {
        const Index stride = join_ * source.row_stride;
        const Index ahead = stride || rows == 1 ? lookahead(width * source.size, stride) : 0;
        t.x[i] = {x, stride, s_.x[i].ahead(slots, ahead)};
        continue;
      }
      if (x != held[i] || columns != columns_.tile) stage(source, x, rows, columns, spare);
      held[i] = rows == rows_.tile && columns == columns_.tile ? x : nullptr;
      t.x[i] = {spare, source.row_stride ? (source.is_scalar ? 1 : width) * source.size : 0, 0};
      spare += room;
    }
    Byte* y = s_.y.in(slots) + at[kY];
    const Index size = size_of(result_);
    t.y = writes_directly_ ? y : spare;
    t.y_stride = writes_directly_ ? join_ * rows_.stride[kY] : width * size;
    t.streaming = s_.streaming && writes_directly_;
    t.y_ahead = writes_directly_ && !s_.streaming
                    ? s_.y.ahead(slots, lookahead(width * size, t.y_stride))
                    : 0;
    t.rows = rows / join_;
    t.columns = width;
    kernel_(t);
    if (rows % join_ != 0) {
      for (Index i = 0; i < std::ssize(sources_); ++i) t.x[i].data += t.rows * t.x[i].stride;
      t.y += t.rows * t.y_stride;
      t.rows = 1;
      t.columns = rows % join_ * columns;
      kernel_(t);
    }
    if (writes_directly_) return;
    writer_.run(spare, y, {rows, columns * size, rows_.stride[kY]},
                {columns, size, columns_.stride[kY]});
  }

  PointwiseSchedule s_;
  Loop rows_, columns_;
  DType stored_, result_;  // What the kernel reads, and what it writes.
  MapChain writer_;
  Index join_;
  PointwiseKernel kernel_;
  std::vector<Source> sources_;
  Index staged_ = 0;
  bool writes_directly_;
};

}  // namespace

StepPtr make_pointwise(const Target& target, PointwiseSchedule schedule) {
  return std::make_shared<PointwiseStep>(target, std::move(schedule));
}

}  // namespace lanewise
