#include "forms/chain.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "runtime/dispatch.h"
#include "runtime/dtype.h"

namespace lanewise {
namespace {

// Dense rows narrower than half of this are joined into rows about this wide, with their
// coefficients repeated. Three such rows of coefficients take an eighth of a small L1 cache.
constexpr Index kJoinedColumns = 384;
// This many floats are a cache line.
constexpr Index kAlignedColumns = 16;
// Rows narrower than this are joined until they fill whole cache lines.
constexpr Index kVeryNarrow = 64;
// A copy that is kept pays for wider rows too, because it is aligned with them.
constexpr Index kWidestRepeat = kVeryNarrow * kAlignedColumns;
constexpr Index kRepeatedSpacing = kWidestRepeat + 2 * kAlignedColumns;

constexpr Parameters kPlainCodes{{0}, {1}, {}, {}};

int coefficient_count(MapOp op) {
  if (MapOp::kAffineClip <= op && op <= MapOp::kAffineDivide) return 3;
  return op == MapOp::kQuantizeChannels ? 2 : op == MapOp::kScale;
}

bool is_short_float(DType type) { return type == DType::kFloat16 || type == DType::kBFloat16; }

// Integers of one size convert by wrapping, which changes no bit.
bool have_same_bits(DType x, DType y) {
  const auto is_integer = [](DType type) { return !is_float(type) && type != DType::kBool; };
  return x == y || (is_integer(x) && is_integer(y) && size_of(x) == size_of(y));
}

// Joined rows fill every chain of a kernel's loop if they can, or else whole cache lines.
Index rows_to_join(Index columns) {
  const auto to_fill = [&](Index multiple) { return multiple / std::gcd(columns, multiple); };
  Index whole = to_fill(kChains * kAlignedColumns);
  if (whole * columns > kJoinedColumns)
    whole = columns < kVeryNarrow ? to_fill(kAlignedColumns) : 1;
  return round_up((kJoinedColumns - 1) / columns + 1, whole);
}

}  // namespace

RepeatedCoefficients::RepeatedCoefficients() : memory_(3 * kRepeatedSpacing * kSize<double>) {}

Coefficients RepeatedCoefficients::of(const MapTile& tile, int count, Index size, Index width,
                                      Index y_size) {
  if (source_ == tile.coefficients.values && columns_ == tile.columns) return repeated_;
  source_ = tile.coefficients.values;
  columns_ = tile.columns;
  // The copies start as far into a cache line as `y` does, so that aligning one aligns both.
  Byte* values =
      memory_.data() + reinterpret_cast<std::uintptr_t>(tile.y) / y_size % kAlignedColumns * size;
  for (int k = 0; k < count; ++k) {
    Byte* row = values + k * kRepeatedSpacing * size;
    std::copy_n(source_ + k * tile.coefficients.spacing * size, columns_ * size, row);
    repeat(row, columns_ * size, (width + kAlignedColumns) * size);
  }
  return repeated_ = {values, kRepeatedSpacing, Coefficients::kPerColumn};
}

MapChain::MapChain(const Target& target, DType x, std::span<const Stage> stages, DType y,
                   bool streaming)
    : target_(target),
      x_size_(size_of(x)),
      y_size_(size_of(y)),
      gather_{nullptr, transposer_for(target, x_size_)},
      scatter_{nullptr, transposer_for(target, y_size_)},
      streaming_(streaming) {
  if (add_coded(stages, x, y)) return;
  convert(x, unswapped(x));
  for (const Stage& stage : stages) add(stage, x, &stage == &stages.back() ? y : stage.lane);
  convert(x, y);
  for (std::size_t i = 1; i < links_.size(); ++i)
    widest_between_ = std::max(widest_between_, links_[i].x_size);
  if (x_size_ == 1 && y_size_ == 1 && widest_between_ > 1) tabulate();
}

void MapChain::tabulate() {
  const Kernels* bytes = target_.kernels(DType::kUInt8);
  if (!bytes || std::ranges::any_of(links_, &Link::coefficients)) return;
  std::vector<Byte> table(256);
  for (std::size_t i = 0; i < table.size(); ++i) table[i] = static_cast<Byte>(i);
  read(table.data(), 1, std::ssize(table), table.data());
  finish();
  table_ = std::move(table);
  links_ = {{required(bytes->map(MapOp::kLookUp, bytes->lane, bytes->lane)), 1, 1}};
  widest_between_ = 0;
}

bool MapChain::add_coded(std::span<const Stage> stages, DType x, DType y) {
  Parameters reads = kPlainCodes, writes;
  if (stages.size() > 1 && stages.front().op == MapOp::kDequantize) {
    reads = stages.front().parameters;
    stages = stages.subspan(1);
  }
  const bool quantizes = stages.size() > 1 && stages.back().op == MapOp::kQuantize;
  if (quantizes) writes = stages.back().parameters;
  if (stages.size() != 1u + quantizes || is_float(y) == quantizes) return false;
  // That kernel multiplies by the inverses of the scales, which must be far from overflowing.
  const auto is_ordinary = [](Number scale) { return 0x1p-30 < scale.real && scale.real < 0x1p30; };
  if (quantizes && !(is_ordinary(reads.b) && is_ordinary(writes.d))) return false;
  const auto& [op, lane, parameters] = stages.front();
  const MapKernel kernel = kernels_of(target_, lane).coded_map(op, x, y);
  if (kernel)
    links_.push_back({kernel,
                      x_size_,
                      y_size_,
                      {parameters, reads, writes},
                      coefficient_count(op),
                      size_of(lane)});
  return kernel != nullptr;
}

void MapChain::add(const Stage& stage, DType& x, DType wanted) {
  const Kernels& kernels = kernels_of(target_, stage.lane);
  for (const DType from : {x, stage.lane}) {
    for (const DType to :
         {wanted, stage.lane, size_of(stage.lane) == 4 ? DType::kInt32 : DType::kInt64}) {
      if (const MapKernel kernel = kernels.map(stage.op, from, to)) {
        convert(x, from);
        links_.push_back({kernel,
                          size_of(from),
                          size_of(to),
                          {stage.parameters},
                          coefficient_count(stage.op),
                          size_of(stage.lane)});
        x = to;
        return;
      }
    }
  }
  required(MapKernel{});
}

void MapChain::convert(DType& x, DType y) {
  const auto link = [&](MapKernel kernel, DType result) {
    links_.push_back({required(kernel), size_of(x), size_of(result)});
    x = result;
  };
  constexpr DType kFloat = DType::kFloat32;
  if (x == y) return;
  if (is_swapped(x)) return link(target_.cast(x, y), y);
  const Kernels& floats = kernels_of(target_, kFloat);
  // Unlike a cast, this kernel prefetches and streams.
  if (const MapKernel widen = floats.map(MapOp::kDequantize, x, y)) {
    link(widen, y);
    links_.back().parameters[0] = kPlainCodes;
  }
  if (is_short_float(x)) link(floats.map(MapOp::kConvert, x, kFloat), kFloat);
  if (is_short_float(y)) {
    if (x != kFloat) link(target_.cast(x, x == DType::kFloat64 ? y : kFloat), kFloat);
    link(floats.map(MapOp::kConvert, kFloat, y), y);
  }
  if (!have_same_bits(x, y)) link(target_.cast(x, y), y);
  x = y;
}

void MapChain::apply(const Link& link, MapTile tile, RepeatedCoefficients* kept) {
  const bool narrow =
      link.coefficients > 0 && tile.columns <= (kept ? kWidestRepeat : kJoinedColumns / 2) &&
      tile.coefficients.spread == Coefficients::kPerColumn &&
      tile.x_stride == tile.columns * link.x_size && tile.y_stride == tile.columns * link.y_size;
  const Index join = narrow ? rows_to_join(tile.columns) : 0;
  if (!narrow || tile.rows < 2 * join) return link.kernel(tile);

  const Index width = join * tile.columns;
  std::optional<RepeatedCoefficients> own;
  tile.coefficients = (kept ? *kept : own.emplace())
                          .of(tile, link.coefficients, link.coefficient_size, width, link.y_size);
  const auto take = [&](Index rows, Index columns) {
    if (rows * columns == 0) return;
    tile.rows = rows;
    tile.columns = columns;
    link.kernel(tile);
    tile.x += rows * columns * link.x_size;
    tile.y += rows * columns * link.y_size;
  };
  // Joined rows may start anywhere in the pattern, so they start where `y` is aligned.
  const Index head = -reinterpret_cast<std::uintptr_t>(tile.y) / link.y_size % kAlignedColumns;
  const Index rest = tile.rows * tile.columns - head;
  tile.x_stride *= join;
  tile.y_stride *= join;
  take(1, head);
  tile.coefficients.values += head * link.coefficient_size;
  take(rest / width, width);
  take(1, rest % width);
}

void MapChain::run(const Byte* x, Byte* y, StridedLoop rows, StridedLoop columns,
                   Coefficients coefficients, RepeatedCoefficients* kept, Index next_x) const {
  if (links_.empty()) return copy_box(x, y, {rows, columns}, x_size_, gather_);
  if (!table_.empty()) coefficients.values = table_.data();
  const Index width = columns.extent;
  const bool tiny_rows = width <= kTinyRow && rows.extent > 1 && rows.x_stride != width * x_size_;
  const bool gathers = tiny_rows || (width > 1 && columns.x_stride != x_size_);
  const bool scatters = width > 1 && columns.y_stride != y_size_;
  // Two buffers take turns, since a stage that changes the type cannot work in place.
  const Index bytes =
      rows.extent * width * std::max({widest_between_, gathers * x_size_, scatters * y_size_});
  const Scratch first(bytes), second(bytes);
  Byte *spare = first.data(), *used = second.data();

  Index x_stride = rows.x_stride;
  const bool dense = !gathers && (rows.extent == 1 || x_stride == width * x_size_);
  const Byte* following = dense ? x + rows.extent * width * x_size_ : nullptr;
  if (gathers) {
    copy_box(x, used,
             {{rows.extent, x_stride, width * x_size_}, {width, columns.x_stride, x_size_}},
             x_size_, gather_);
    x = used;
    x_stride = width * x_size_;
  }
  for (const Link& link : links_) {
    const bool delivers = &link == &links_.back() && !scatters;
    Byte* to = delivers ? y : spare;
    const Index to_stride = delivers ? rows.y_stride : width * link.y_size;
    MapTile tile{x,
                 x_stride,
                 to,
                 to_stride,
                 rows.extent,
                 width,
                 link.parameters.data(),
                 coefficients,
                 streaming_ && delivers,
                 0,
                 0};
    if (&link == &links_.front() && !gathers) {
      tile.x_ahead = next_x ? next_x : lookahead(width * x_size_, x_stride);
    } else if (following) {
      // This stage reads scratch, which leaves it free to fetch the next tile of the input.
      tile.x_ahead =
          reinterpret_cast<std::intptr_t>(following) - reinterpret_cast<std::intptr_t>(x);
    }
    if (delivers && !streaming_) tile.y_ahead = lookahead(width * y_size_, to_stride);
    if (link.coefficients == 0 && x_stride == width * link.x_size &&
        to_stride == width * link.y_size) {
      tile.columns *= std::exchange(tile.rows, 1);
    }
    apply(link, tile, kept);
    x = to;
    x_stride = to_stride;
    std::swap(spare, used);
  }
  if (scatters) {
    copy_box(x, y, {{rows.extent, x_stride, rows.y_stride}, {width, y_size_, columns.y_stride}},
             y_size_, scatter_);
  }
}

void MapChain::run(const Byte* x, Byte* y, std::span<StridedLoop> loops) const {
  if (links_.empty()) return copy_box(x, y, loops, x_size_, gather_);
  const auto box = collapse(loops);
  const auto inner = [&](std::size_t i) {
    return i <= box.size() ? box.end()[-i] : StridedLoop{1, 0, 0};
  };
  for_each_offset(box.first(std::max<std::size_t>(box.size(), 2) - 2), x, y,
                  [&](const Byte* from, Byte* to) { run(from, to, inner(2), inner(1)); });
}

void MapChain::write(const void* tile, const Destination& to) const {
  if (links_.empty()) return write_tile(tile, to);
  const Scratch converted(to.dense() ? 0 : to.count() * y_size_);
  read(static_cast<const Byte*>(tile), x_size_, to.count(),
       to.dense() ? to.data : converted.data());
  if (!to.dense()) write_tile(converted.data(), to);
}

void MapChain::finish() const {
  if (streaming_) kernels_of(target_, DType::kFloat32).finish_streams();
}

}  // namespace lanewise
