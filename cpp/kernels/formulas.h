// The functions that the pointwise kernel applies. A truth is the integer 0 or 1 in a lane's bits.
#pragma once

#include "simd/simd.h"

#if LANEWISE_LANE_IS_FLOAT
#include "simd/elementary.h"
#endif

namespace lanewise::LANEWISE_TARGET::formulas {

template <int kCount, bool kGives = false, bool kTakes = false>
struct Signature {
  static constexpr int kOperands = kCount;
  static constexpr bool kGivesTruth = kGives;
  static constexpr bool kTakesTruth = kTakes;  // As its first operand.
};

struct Comparison : Signature<2, true> {
  static LANEWISE_INLINE Vec truth(auto mask) { return from_bits(same_bits<IVec>(mask) & 1); }
};

// clang-format off
struct Add : Signature<2>      { static LANEWISE_INLINE Vec of(Vec a, Vec b) { return a + b; } };
struct Subtract : Signature<2> { static LANEWISE_INLINE Vec of(Vec a, Vec b) { return a - b; } };
struct Multiply : Signature<2> { static LANEWISE_INLINE Vec of(Vec a, Vec b) { return a * b; } };
struct Minimum : Signature<2>  { static LANEWISE_INLINE Vec of(Vec a, Vec b) { return min(a, b); } };
struct Maximum : Signature<2>  { static LANEWISE_INLINE Vec of(Vec a, Vec b) { return max(a, b); } };

struct Less : Comparison      { static LANEWISE_INLINE Vec of(Vec a, Vec b) { return truth(a < b); } };
struct LessEqual : Comparison { static LANEWISE_INLINE Vec of(Vec a, Vec b) { return truth(a <= b); } };
struct Equal : Comparison     { static LANEWISE_INLINE Vec of(Vec a, Vec b) { return truth(a == b); } };
struct NotEqual : Comparison  { static LANEWISE_INLINE Vec of(Vec a, Vec b) { return truth(a != b); } };
// clang-format on

struct Where : Signature<3, false, true> {
  static LANEWISE_INLINE Vec of(Vec truth, Vec a, Vec b) { return to_bits(truth) != 0 ? a : b; }
};

#if LANEWISE_LANE_IS_FLOAT

struct MultiplyAdd : Signature<3> {
  static LANEWISE_INLINE Vec of(Vec a, Vec b, Vec c) { return fma(a, b, c); }
};

struct ExpBelow : Signature<2> {
  static LANEWISE_INLINE Vec of(Vec x, Vec top) { return exp2((x - top) * kLog2E); }
};

struct Divide : Signature<2> {
  static LANEWISE_INLINE Vec of(Vec a, Vec b) { return a / b; }
};

struct Reciprocal : Signature<1> {
  static LANEWISE_INLINE Vec of(Vec x) { return 1 / x; }
};

template <Vec (*function)(Vec)>
struct Unary : Signature<1> {
  static LANEWISE_INLINE Vec of(Vec x) { return function(x); }
};

#endif

}  // namespace lanewise::LANEWISE_TARGET::formulas
