#include "forms/unpool.h"

#include <cstring>
#include <string>

#include "forms/transfer.h"

namespace lanewise {
namespace {

template <class Value, class Position>
class UnpoolStep : public Step {
 public:
  explicit UnpoolStep(UnpoolSchedule schedule) : s_(std::move(schedule)) {
    for (const StridedLoop& axis : s_.plane) cells_ *= axis.extent;
    const std::size_t rank = std::max<std::size_t>(collapse(s_.plane).size(), 1);
    s_.plane.erase(s_.plane.begin(), s_.plane.end() - rank);
    std::ranges::copy(s_.plane, memory_order_.begin());
    std::ranges::stable_sort(memory_order_, std::greater{}, &StridedLoop::y_stride);
  }

  void run(Slots slots) const override {
    const auto for_each_tile = [&](auto body) {
      s_.planes.share([&](Index begin, Index end) { s_.planes.for_each(begin, end, body); });
    };
    for_each_tile(
        [&](const Tile& tile) { for_each_value(slots, tile, [](const Byte*, Index, Index) {}); });
    for_each_tile([&](const Tile& tile) { scatter(slots, tile); });
  }

 private:
  [[noreturn]] void refuse(Index index) const {
    throw std::invalid_argument("max_unpool: indices holds " + std::to_string(index) +
                                ", outside a plane of " + std::to_string(cells_) +
                                " elements; `shape` must be the spatial extents that were pooled");
  }

  // Calls body(value, its plane's offset in the tile of y, index), in logical order for each plane.
  template <class Body>
  void for_each_value(Slots slots, const Tile& tile, Body body) const {
    const Loop row = s_.positions.loop(-1), side = s_.planes.loop(-1);
    const Index planes = tile.size(-1), cells = cells_;
    s_.positions.for_each([&](const Tile& position) {
      const Byte* x = s_.x.in(slots) + tile.offset(kX) + position.offset(kX);
      const Byte* indices = s_.indices.in(slots) + tile.offset(kExtra) + position.offset(kExtra);
      const auto visit = [&](Index i, Index plane) {
        Position index;
        std::memcpy(&index, indices + i * row.stride[kExtra] + plane * side.stride[kExtra],
                    sizeof index);
        if (index < 0 || index >= cells) refuse(index);
        body(x + i * row.stride[kX] + plane * side.stride[kX], plane * side.stride[kY], index);
      };
      if (planes == 1) {
        for (Index i = 0; i < row.extent; ++i) visit(i, 0);
        return;
      }
      for (Index i = 0; i < row.extent; ++i) {
        for (Index plane = 0; plane < planes; ++plane) visit(i, plane);
      }
    });
  }

  void scatter(Slots slots, const Tile& tile) const {
    Byte* y = s_.y.in(slots) + tile.offset(kY);
    const auto [first, second, third] = memory_order_;
    copy_box(bytes_of(s_.zero.data()), y,
             {first, second, third, {tile.size(-1), 0, tile.stride(-1, kY)}}, sizeof(Value));

    const auto assign = [&](auto offset_of) {
      for_each_value(slots, tile, [=](const Byte* value, Index plane, Index index) {
        std::memcpy(y + plane + offset_of(index), value, sizeof(Value));
      });
    };
    if (s_.plane.size() == 1) {
      return assign([stride = s_.plane[0].y_stride](Index index) { return index * stride; });
    }
    assign([this](Index index) {
      Index offset = 0;
      for (auto axis = s_.plane.rbegin(); axis != s_.plane.rend(); index /= axis++->extent) {
        offset += index % axis->extent * axis->y_stride;
      }
      return offset;
    });
  }

  UnpoolSchedule s_;
  std::array<StridedLoop, 3> memory_order_{{{1, 0, 0}, {1, 0, 0}, {1, 0, 0}}};  // Of the plane.
  Index cells_ = 1;
};

template <class Value>
StepPtr make(UnpoolSchedule s) {
  if (s.indices.type == DType::kInt32) {
    return std::make_shared<UnpoolStep<Value, std::int32_t>>(std::move(s));
  }
  return std::make_shared<UnpoolStep<Value, std::int64_t>>(std::move(s));
}

}  // namespace

StepPtr make_unpool(UnpoolSchedule schedule) {
  return with_unsigned(schedule.x.size(), [&]<class T>(T) { return make<T>(std::move(schedule)); });
}

}  // namespace lanewise
