// The wide totals that a long reduction's blocks join. Each has:
//
//   of(partial, block)  the total of one output over one block
//   merge(other)        takes in another total; the default value changes nothing
//   value()             the result, before any division or root
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>

#include "common/types.h"

namespace lanewise {

// What a fold kernel gave for one output. A product has its rounding error in `pivot`.
struct Partial {
  float first, second, pivot;

  std::int32_t integer() const { return std::bit_cast<std::int32_t>(second); }
};

// Its values, and the logical indices that they have in the whole reduction.
struct Block {
  Index length, first_index, index_step;
};

struct SumTotal {
  double sum = 0;

  static SumTotal of(Partial p, Block) { return {p.first}; }
  void merge(SumTotal other) { sum += other.sum; }
  double value() const { return sum; }
};

struct ProductTotal {
  double fraction = 1;
  Index exponent = 0;

  static ProductTotal of(Partial p, Block) {
    return {std::isnormal(p.first) ? double{p.first} + p.pivot : p.first, p.integer()};
  }
  void merge(ProductTotal other) {
    fraction *= other.fraction;
    exponent += other.exponent;
    const double size = std::abs(fraction);
    if ((size > 0x1p256 || size < 0x1p-256) && std::isnormal(size)) {
      int shift;
      fraction = std::frexp(fraction, &shift);
      exponent += shift;
    }
  }
  double value() const {
    constexpr Index kBeyondAnyFloat = 512;  // Even against the largest fraction.
    const Index biased = 1023 + std::clamp(exponent, -kBeyondAnyFloat, kBeyondAnyFloat);
    return fraction * std::bit_cast<double>(static_cast<std::uint64_t>(biased) << 52);
  }
};

template <bool kMax>
struct ExtremeTotal {
  float extreme = (kMax ? -1 : 1) * std::numeric_limits<float>::infinity();

  static ExtremeTotal of(Partial p, Block) { return {p.first}; }
  bool holds_against(ExtremeTotal other) const {
    return (kMax ? extreme >= other.extreme : extreme <= other.extreme) | std::isnan(extreme);
  }
  void merge(ExtremeTotal other) { extreme = holds_against(other) ? extreme : other.extreme; }
  double value() const { return extreme; }
};

template <bool kMax>
struct ArgTotal {
  // Later than any real index, with room for an offset to be added.
  static constexpr Index kNowhere = std::numeric_limits<Index>::max() / 2;
  ExtremeTotal<kMax> best;
  Index index = kNowhere;

  static ArgTotal of(Partial p, Block b) {
    return {{p.first}, b.first_index + p.integer() * b.index_step};
  }
  void merge(ArgTotal other) {
    if (!other.best.holds_against(best)) return;
    if (!best.holds_against(other.best) || other.index < index) *this = other;
  }
};

// The count, mean and sum of squared deviations, merged by the rule of Chan, Golub and LeVeque.
struct VarianceTotal {
  double count = 0, mean = 0, squares = 0;

  static VarianceTotal of(Partial p, Block b) {
    const double count = static_cast<double>(b.length), shift = p.first / count;
    return {count, p.pivot + shift, p.second - shift * p.first};
  }
  static VarianceTotal exactly(std::span<const double> values) {
    VarianceTotal total{static_cast<double>(values.size())};
    total.mean = std::accumulate(values.begin(), values.end(), 0.0) / total.count;
    for (const double value : values) total.squares += (value - total.mean) * (value - total.mean);
    return total;
  }
  void merge(VarianceTotal other) {
    if (other.count == 0) return;
    const double share = other.count / (count + other.count), gap = other.mean - mean;
    squares += other.squares + gap * gap * count * share;
    mean += gap * share;
    count += other.count;
  }
  double value() const { return squares < 0 ? 0 : squares; }
};

}  // namespace lanewise
