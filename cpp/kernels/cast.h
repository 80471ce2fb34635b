// Conversions between types. They are plain loops, since compilers widen and narrow well.
#pragma once

#include <limits>

#include "kernels/table.h"

namespace lanewise::LANEWISE_TARGET {

template <class To>
struct Cast {
  template <class From>
  static To of(From x) {
    if constexpr (std::is_same_v<From, Bool>) {
      return of(static_cast<std::uint8_t>(x.byte != 0));
    } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
      // Only values in range reach the conversion. One past the greatest is a power of two.
      constexpr To kLeast = std::numeric_limits<To>::min(),
                   kGreatest = std::numeric_limits<To>::max();
      constexpr From kPastGreatest = From{2} * (kGreatest / 2 + 1);
      const From bounded = x < kLeast ? From{kLeast} : x;
      const auto whole = static_cast<To>(bounded < kPastGreatest ? bounded : 0);
      return x >= kPastGreatest ? kGreatest : whole;
    } else {
      return static_cast<To>(x);
    }
  }
};

struct IsNonzero {
  template <class From>
  static std::uint8_t of(From x) {
    if constexpr (std::is_same_v<From, Bool>) {
      return x.byte != 0;
    } else {
      return x != 0;
    }
  }
};

// Cuts a double short, and sets the last bit if that lost anything. Rounding the result again, to
// far fewer bits, is then the same as rounding once.
struct RoundToOdd {
  static float of(double x) {
    constexpr std::uint64_t kLost = (1ull << (52 - 23)) - 1;
    const auto bits = __builtin_bit_cast(std::uint64_t, x);
    return static_cast<float>(
        __builtin_bit_cast(double, (bits | ((bits & kLost) + kLost)) & ~kLost));
  }
};

struct Swap {
  static std::uint16_t of(std::uint16_t x) { return __builtin_bswap16(x); }
  static std::uint32_t of(std::uint32_t x) { return __builtin_bswap32(x); }
  static std::uint64_t of(std::uint64_t x) { return __builtin_bswap64(x); }
};

// `y` is either `x` or apart from it, so no step of the loop depends on another.
template <class F, class From>
void cast_tile(const MapTile& tile) {
  const MapTile t = tile;
  for (Index row = 0; row < t.rows; ++row) {
    const Byte* x = t.x + row * t.x_stride;
    Byte* y = t.y + row * t.y_stride;
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
    for (Index i = 0; i < t.columns; ++i) {
      From value;
      __builtin_memcpy(&value, x + i * kSize<From>, sizeof value);
      const auto result = F::of(value);
      __builtin_memcpy(y + i * kSize<decltype(result)>, &result, sizeof result);
    }
  }
}

}  // namespace lanewise::LANEWISE_TARGET
