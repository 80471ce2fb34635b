// Applies a formula to the elements of several tiles.
#pragma once

#include "kernels/formulas.h"
#include "kernels/map.h"

namespace lanewise::LANEWISE_TARGET {

// A truth in memory. Bytes cannot be widened to 64-bit lanes.
using Truth = std::conditional_t<sizeof(Lane) == 8, Int, std::uint8_t>;

// Operand i has one value for each row if bit i of kScalars is set. Those are lanes; the other
// numbers, and the result, are Stored.
template <class F, unsigned kScalars, class Stored>
class PointwiseTiles {
 public:
  static void run(const PointwiseTile& tile) {
    each_row(tile, std::make_integer_sequence<int, F::kOperands>{});
  }

 private:
  using Out = std::conditional_t<F::kGivesTruth, Truth, Stored>;

  // One row of an operand.
  template <int i>
  class Row {
   public:
    LANEWISE_INLINE Row(const PointwiseTile& t, Index row)
        : x_(as<T>(t.x[i].data + row * t.x[i].stride)), ahead_(t.x[i].ahead) {
      if constexpr (kIsScalar) {
        T value;
        __builtin_memcpy(&value, x_, sizeof value);
        value_ = kIsTruth ? from_bits(splat_int(value != 0)) : splat(static_cast<Lane>(value));
      }
    }

    template <class Lanes>
    LANEWISE_INLINE Vec at(Index column, Lanes lanes) const {
      if constexpr (kIsScalar) {
        return value_;
      } else if constexpr (kIsTruth) {
        return load_bits(x_ + column, lanes);
      } else {
        return load(x_ + column, lanes);
      }
    }

    template <Index kCount>
    LANEWISE_INLINE void fetch(Index column, Count<kCount>) const {
      if constexpr (!kIsScalar) prefetch<kCount * kSize<T>>(x_ + column, ahead_);
    }

   private:
    static constexpr bool kIsScalar = kScalars >> i & 1, kIsTruth = F::kTakesTruth && i == 0;
    using T = std::conditional_t<kIsTruth, Truth, std::conditional_t<kIsScalar, Lane, Stored>>;

    const T* x_;
    Index ahead_;
    Vec value_{};
  };

  template <class T, class Lanes>
  static LANEWISE_INLINE Vec load_bits(const T* p, Lanes lanes) {
    if constexpr (sizeof(T) == sizeof(Lane)) {
      return load(reinterpret_cast<const Lane*>(p), lanes);
    } else if constexpr (std::is_same_v<Lanes, All>) {
      return from_bits(widen(load_raw(p), T{}));
    } else {
      return from_bits(widen(load_raw(p, lanes.count), T{}));
    }
  }

  template <int... i>
  static LANEWISE_INLINE void each_row(const PointwiseTile t, std::integer_sequence<int, i...>) {
    for (Index row = 0; row < t.rows; ++row) {
      [&](const auto... x) LANEWISE_INLINE_LAMBDA {
        write_run(
            as<Out>(t.y + row * t.y_stride), t.columns, t.streaming, t.y_ahead,
            [&](Index column, auto lanes)
                LANEWISE_INLINE_LAMBDA { return F::of(x.at(column, lanes)...); },
            [&](Index column, auto count)
                LANEWISE_INLINE_LAMBDA { (x.fetch(column, count), ...); });
      }(Row<i>(t, row)...);
    }
  }
};

}  // namespace lanewise::LANEWISE_TARGET
