// The wide totals that a long reduction's blocks join. Each has:
//
//   of(partial, block)  the total of one output over one block, for the lanes that it takes
//   merge(other)        takes in another total; the default value changes nothing
//   value()             the result, before any division or root
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <limits>
#include <span>

#include "kernels/table.h"

namespace lanewise {

// What a fold kernel gave for one output. A product has its rounding error in `pivot`.
template <class Lane>
struct Partial {
  Lane first, second, pivot;

  Index integer() const {
    if constexpr (std::is_integral_v<Lane>) {
      return second;
    } else {
      return std::bit_cast<std::conditional_t<sizeof(Lane) == 4, std::int32_t, std::int64_t>>(
          second);
    }
  }
};

// A power of two that brings `largest` near one, so that squares stay in range. It has an inverse.
inline double gain_for(double largest) {
  constexpr int kSafeExponent = 1000;
  return std::ldexp(1, -std::clamp(std::ilogb(largest), -kSafeExponent, kSafeExponent));
}

// Underflow may have harmed a sum of squares below this, or may harm its mean.
template <class T>
inline constexpr T kFaintSquares = kLeastSoundNorm<T> * kLeastSoundNorm<T>;

// Zero if rounding has left them negative, and NaN, which has them rescued, if they are faint.
template <class T>
T sound_squares(T squares, T faint) {
  return squares <= 0 ? 0 : squares < faint ? std::numeric_limits<T>::quiet_NaN() : squares;
}

// Its values, and the logical indices that they have in the whole reduction.
struct Block {
  Index length, first_index, index_step;
};

// A float total takes any lanes, since a block of integers is summed exactly.
template <class Lane, class Total>
concept Joins = std::floating_point<Total> || std::integral<Lane>;
template <class Lane, class Total>
concept Compares = std::floating_point<Total> == std::floating_point<Lane>;

// T is double, or uint64 to wrap.
template <class T>
struct SumTotal {
  T sum = 0;

  template <Joins<T> Lane>
  static SumTotal of(Partial<Lane> p, Block) {
    return {static_cast<T>(p.first)};
  }
  void merge(SumTotal other) { sum += other.sum; }
  T value() const { return sum; }
};

struct WrappedProductTotal {
  std::uint64_t product = 1;

  static WrappedProductTotal of(Partial<std::int64_t> p, Block) {
    return {static_cast<std::uint64_t>(p.first)};
  }
  void merge(WrappedProductTotal other) { product *= other.product; }
  std::uint64_t value() const { return product; }
};

struct ProductTotal {
  double fraction = 1;
  Index exponent = 0;

  static ProductTotal of(Partial<float> p, Block) {
    return {std::isnormal(p.first) ? double{p.first} + p.pivot : p.first, p.integer()};
  }
  static ProductTotal of(Partial<double> p, Block) {
    ProductTotal total;
    total.merge({p.first, p.integer()});
    return total;
  }
  void merge(ProductTotal other) {
    fraction *= other.fraction;
    exponent += other.exponent;
    const double size = std::abs(fraction);
    if ((size > 0x1p256 || size < 0x1p-256) && std::isfinite(size)) {
      int shift;
      fraction = std::frexp(fraction, &shift);
      exponent += shift;
    }
  }
  double value() const {
    constexpr Index kBeyondAnyDouble = 4096;  // Even against the largest fraction.
    return exponent == 0
               ? fraction
               : std::ldexp(fraction, static_cast<int>(std::clamp(exponent, -kBeyondAnyDouble,
                                                                  kBeyondAnyDouble)));
  }
};

// T is double or int64.
template <class T, bool kMax>
struct ExtremeTotal {
  using Limits = std::numeric_limits<T>;
  T extreme = Limits::has_infinity ? (kMax ? -1 : 1) * Limits::infinity()
              : kMax               ? Limits::min()
                                   : Limits::max();

  template <Compares<T> Lane>
  static ExtremeTotal of(Partial<Lane> p, Block) {
    return {p.first};
  }
  bool holds_against(ExtremeTotal other) const {
    return (kMax ? extreme >= other.extreme : extreme <= other.extreme) | std::isnan(extreme);
  }
  void merge(ExtremeTotal other) { extreme = holds_against(other) ? extreme : other.extreme; }
  T value() const { return extreme; }
};

template <class T, bool kMax>
struct ArgTotal {
  // Later than any real index, with room for an offset to be added.
  static constexpr Index kNowhere = std::numeric_limits<Index>::max() / 2;
  ExtremeTotal<T, kMax> best;
  Index index = kNowhere;

  template <Compares<T> Lane>
  static ArgTotal of(Partial<Lane> p, Block b) {
    return {{p.first}, b.first_index + p.integer() * b.index_step};
  }
  void merge(ArgTotal other) {
    if (!other.best.holds_against(best)) return;
    if (!best.holds_against(other.best) || other.index < index) *this = other;
  }
  std::int64_t value() const { return index; }
};

// The count, mean and sum of squared deviations, merged by the rule of Chan, Golub and LeVeque. The
// mean is `pivot` plus `shift`, since one double would round away what the merging needs.
struct VarianceTotal {
  double count = 0, pivot = 0, shift = 0, squares = 0;

  template <std::floating_point Lane>
  static VarianceTotal of(Partial<Lane> p, Block b) {
    const double count = static_cast<double>(b.length), shift = p.first / count;
    return {count, p.pivot, shift, p.second - shift * p.first};
  }
  // Of integers of at most 16 bits, about zero. The products are exact.
  template <std::integral Lane>
  static VarianceTotal of(Partial<Lane> p, Block b) {
    const auto count = static_cast<double>(b.length);
    const std::int64_t sum = p.first, spread = b.length * p.second - sum * sum;
    const auto pivot = static_cast<double>(static_cast<std::int64_t>(sum / count));
    return {count, pivot, (sum - pivot * count) / count, static_cast<double>(spread) / count};
  }
  static VarianceTotal exactly(std::span<const double> values) {
    VarianceTotal total{static_cast<double>(values.size()), values[0]};
    for (const double value : values) total.shift += value - total.pivot;
    total.shift /= total.count;
    for (const double value : values) {
      const double deviation = (value - total.pivot) - total.shift;
      total.squares += deviation * deviation;
    }
    return total;
  }
  // A call would pass `other` through memory, and wait there for longer than the arithmetic takes.
  __attribute__((always_inline)) void merge(const VarianceTotal& other) {
    if (other.count == 0) return;
    if (count == 0) return void(*this = other);
    const double share = other.count / (count + other.count);
    const double gap = (other.pivot - pivot) + (other.shift - shift);
    // A gap whose square underflows still leaves a trace, which has the total rescued.
    const double trace = gap != 0 ? std::numeric_limits<double>::min() : 0;
    squares += other.squares + std::max(gap * gap * count * share, trace);
    shift += gap * share;
    count += other.count;
  }
  double value() const { return sound_squares(squares, kFaintSquares<double>); }
};

}  // namespace lanewise
