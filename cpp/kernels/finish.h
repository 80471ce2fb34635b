// Turns the totals of windows into averages.
#pragma once

#include "kernels/folds.h"
#include "kernels/numbers.h"

namespace lanewise::LANEWISE_TARGET {

#if LANEWISE_LANE_IS_FLOAT

// A true division wherever it matters, so that an exact sum gives the nearest average.
class Divider {
 public:
  LANEWISE_INLINE explicit Divider(Vec divisors) : by_(divisors) {}
  LANEWISE_INLINE explicit Divider(Lane divisor)
      : multiplies_(__builtin_bit_cast(UInt, divisor) << (LANEWISE_LANE_BITS - kMantissaBits) == 0),
        by_(splat(multiplies_ ? 1 / divisor : divisor)) {}

  template <int N>
  LANEWISE_INLINE void divide(Vecs<1> (&totals)[N]) const {
    if (multiplies_) {
      LANEWISE_UNROLL
      for (auto& total : totals) total.at[0] *= by_;
    } else {
      LANEWISE_UNROLL
      for (auto& total : totals) total.at[0] /= by_;
    }
  }

 private:
  bool multiplies_ = false;  // By the inverse of a power of two.
  Vec by_;
};

#elif LANEWISE_LANE_BITS > 8

// Gives the nearest integer, with ties to even. Quotients have at most 17 bits, and 9 in 16-bit
// lanes; twice the divisor fits in a lane with a bit to spare.
class Divider {
 public:
  LANEWISE_INLINE explicit Divider(Vec divisors) : by_(divisors), inverse_(inverse_of(divisors)) {}
  LANEWISE_INLINE explicit Divider(Lane divisor)
      : shift_((divisor & (divisor - 1)) == 0 ? __builtin_ctzll(divisor) : -1),
        is_estimate_exact_(sizeof(Lane) == 2 && divisor % 2 == 1 &&
                           divisor <= kLargestExactDivisor),
        by_(splat(divisor)),
        inverse_(Inverse{} + inverse_of(divisor)) {}

  template <int N>
  LANEWISE_INLINE void divide(Vecs<1> (&totals)[N]) const {
    const auto each = [&](auto quotient) LANEWISE_INLINE_LAMBDA {
      LANEWISE_UNROLL
      for (auto& total : totals) total.at[0] = quotient(total.at[0]);
    };
    if (shift_ > 0) {
      each([&](Vec v) LANEWISE_INLINE_LAMBDA {
        return (v + ((by_ >> 1) - 1) + ((v >> shift_) & 1)) >> shift_;
      });
    } else if (shift_ < 0) {
      each([&](Vec v) LANEWISE_INLINE_LAMBDA {
        return is_estimate_exact_ ? estimate(v) : corrected(v, estimate(v));
      });
    }
  }

 private:
  // An odd divisor leaves a quotient 1 / (2 * divisor) from any tie, and a 15-bit inverse errs by
  // 255 * divisor / 2^16.
  static constexpr int kLargestExactDivisor = 11;

  // The estimate is within one of the nearest integer.
#if LANEWISE_LANE_BITS == 16
  using Inverse = Vec;
  static constexpr int kOne = INT16_MAX;  // As near as a fraction gets.
  static LANEWISE_INLINE Lane inverse_of(Lane d) {
    return static_cast<Lane>((kOne + d / 2 + (d > 1)) / d);
  }
  static LANEWISE_INLINE Vec inverse_of(Vec d) {
    return __builtin_convertvector(
        __builtin_convertvector(kOne / __builtin_convertvector(d, Elements<float>) + 0.5f,
                                Elements<int>),
        Vec);
  }
  LANEWISE_INLINE Vec estimate(Vec v) const { return fraction_of(v, inverse_); }
#else
  using Real = std::conditional_t<sizeof(Lane) == sizeof(float), float, double>;
  using Inverse = Elements<Real>;
  static LANEWISE_INLINE Real inverse_of(Lane d) { return 1 / static_cast<Real>(d); }
  static LANEWISE_INLINE Inverse inverse_of(Vec d) {
    return 1 / __builtin_convertvector(d, Inverse);
  }
  LANEWISE_INLINE Vec estimate(Vec v) const {
    return __builtin_convertvector(__builtin_convertvector(v, Inverse) * inverse_, Vec);
  }
#endif

  // A comparison that holds is -1.
  LANEWISE_INLINE Vec corrected(Vec v, Vec quotient) const {
    const Vec twice_rest = (v - quotient * by_) * 2, odd = quotient & 1;
    return quotient - from_bits(twice_rest + odd > by_) + from_bits(odd - twice_rest > by_);
  }

  int shift_ = -1;  // For a power of two.
  bool is_estimate_exact_ = false;
  Vec by_;
  Inverse inverse_;
};

#endif

// A maximum needs no finishing.
template <class F>
struct Finish {
  LANEWISE_INLINE Finish(auto...) {}
};

#if LANEWISE_LANE_BITS > 8
template <class F>
  requires kIsSum<F>
struct Finish<F> {
  Divider divider;
  Vec bias,
      zero_point;  // Integers lose the first before they are divided, and then gain the second.
  bool root;       // Of floats.

  LANEWISE_INLINE Finish(auto divisor, Index bias, Index zero_point, bool root)
      : divider(divisor),
        bias(splat(static_cast<Lane>(bias))),
        zero_point(splat(static_cast<Lane>(zero_point))),
        root(root) {}

  LANEWISE_INLINE Finish by(Vec divisors) const {
    Finish other = *this;
    other.divider = Divider(divisors);
    return other;
  }

  template <int N>
  LANEWISE_INLINE void operator()(Vecs<1> (&totals)[N]) const {
#if LANEWISE_LANE_IS_FLOAT
    divider.divide(totals);
    if (!root) return;
    LANEWISE_UNROLL
    for (auto& total : totals) total.at[0] = sqrt(total.at[0]);
#else
    LANEWISE_UNROLL
    for (auto& total : totals) total.at[0] -= bias;
    divider.divide(totals);
    LANEWISE_UNROLL
    for (auto& total : totals) total.at[0] += zero_point;
#endif
  }

  LANEWISE_INLINE Vecs<1> operator()(Vecs<1> total) const {
    Vecs<1> totals[] = {total};
    (*this)(totals);
    return totals[0];
  }
};
#endif

}  // namespace lanewise::LANEWISE_TARGET
