// The fallback for any little-endian CPU, in the compiler's generic vectors (SSE2 on x86-64).
#pragma once

#include "simd/pieces.h"

namespace lanewise::portable {

inline constexpr int kLanes = 4;
using Vec = float __attribute__((vector_size(16)));
using IVec = std::int32_t __attribute__((vector_size(16)));
using Mask = IVec;

LANEWISE_INLINE Mask less(Vec a, Vec b) { return a < b; }
LANEWISE_INLINE Mask less_equal(Vec a, Vec b) { return a <= b; }
LANEWISE_INLINE Mask is_nan(Vec v) { return v != v; }
LANEWISE_INLINE Mask either(Mask a, Mask b) { return a | b; }
LANEWISE_INLINE bool any(Mask m) { return (m[0] | m[1] | m[2] | m[3]) != 0; }
LANEWISE_INLINE Vec select(Mask m, Vec yes, Vec no) { return m ? yes : no; }
LANEWISE_INLINE Mask first_lanes(Index count) {
  return IVec{0, 1, 2, 3} < static_cast<std::int32_t>(count);
}

LANEWISE_INLINE Vec splat(float value) { return Vec{value, value, value, value}; }
inline constexpr bool kHasExactFma = false;
LANEWISE_INLINE Vec fma(Vec a, Vec b, Vec c) { return a * b + c; }
LANEWISE_INLINE Vec sqrt(Vec v) {
  for (int i = 0; i < kLanes; ++i) v[i] = __builtin_sqrtf(v[i]);
  return v;
}

// A comparison with NaN picks `b`. A NaN in `a` is put back by its mask, whose bits are a NaN too.
LANEWISE_INLINE Vec nan_where(Mask m, Vec v) {
  return reinterpret_cast<Vec>(reinterpret_cast<IVec>(v) | m);
}
LANEWISE_INLINE Vec min(Vec a, Vec b) { return nan_where(is_nan(a), a < b ? a : b); }
LANEWISE_INLINE Vec max(Vec a, Vec b) { return nan_where(is_nan(a), a > b ? a : b); }
LANEWISE_INLINE Vec at_least(Vec v, Vec low) { return low > v ? low : v; }
LANEWISE_INLINE Vec at_most(Vec v, Vec high) { return high < v ? high : v; }

LANEWISE_INLINE IVec make_permutation(IVec sources) { return sources; }
LANEWISE_INLINE Vec permute(Vec v, IVec permutation, Vec fill) {
  const IVec i = permutation & (kLanes - 1);
  return permutation < 0 ? fill : Vec{v[i[0]], v[i[1]], v[i[2]], v[i[3]]};
}

using Halves = std::uint16_t __attribute__((vector_size(8)));
inline constexpr int kExtraMantissaBits = 23 - 10;
inline constexpr std::int32_t kRebias = (127 - 15) << 23;
inline constexpr std::int32_t kSmallestNormalHalf = kRebias + (1 << 23);  // 2^-14, as float bits

LANEWISE_INLINE Vec widen(std::uint64_t four) {
  const IVec half = __builtin_convertvector(reinterpret_cast<Halves>(four), IVec);
  const IVec magnitude = half & 0x7fff;
  IVec bits = (magnitude << kExtraMantissaBits) + kRebias;
  bits += (magnitude >= 0x7c00) & kRebias;  // Infinity and NaN take the top exponent.
  const Vec subnormal = __builtin_convertvector(magnitude, Vec) * 0x1p-24f;
  bits = magnitude < 0x400 ? reinterpret_cast<IVec>(subnormal) : bits;
  return reinterpret_cast<Vec>(bits | ((half > 0x7fff) & INT32_MIN));
}

// Rounds to nearest, ties to even.
LANEWISE_INLINE std::uint64_t narrow(Vec v) {
  const IVec bits = reinterpret_cast<IVec>(v);
  constexpr std::int32_t kOverflow = kRebias + (0x7c00 << kExtraMantissaBits);  // 2^16
  IVec magnitude = bits & INT32_MAX;
  magnitude = magnitude > kOverflow ? kOverflow : magnitude;
  const IVec odd = (magnitude >> kExtraMantissaBits) & 1;
  IVec half = (magnitude - kRebias + 0xfff + odd) >> kExtraMantissaBits;
  // Floats near 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the rounding.
  const IVec subnormal = reinterpret_cast<IVec>(reinterpret_cast<Vec>(magnitude) + 0.5f) & 0x7ff;
  half = magnitude < kSmallestNormalHalf ? subnormal : half;
  half |= (is_nan(v) & 0x200) | ((bits >> 16) & 0x8000);
  return reinterpret_cast<std::uint64_t>(__builtin_convertvector(half, Halves));
}

LANEWISE_INLINE Vec load_first(const float* p, Index count) {
  return reinterpret_cast<Vec>(load_bytes(p, 4 * count));
}
LANEWISE_INLINE Vec load_first(const Half* p, Index count) {
  return widen(load_bytes(p, 2 * count)[0]);
}
LANEWISE_INLINE void store_first(float* p, Vec v, Index count) {
  store_bytes(p, reinterpret_cast<Words>(v), 4 * count);
}
LANEWISE_INLINE void store_first(Half* p, Vec v, Index count) {
  store_bytes(p, Words{narrow(v), 0}, 2 * count);
}

template <class T>
LANEWISE_INLINE Vec load(const T* p) {
  return load_first(p, kLanes);
}
template <class T>
LANEWISE_INLINE void store(T* p, Vec v) {
  store_first(p, v, kLanes);
}
template <class T>
LANEWISE_INLINE void stream(T* p, Vec v) {
  store(p, v);
}
LANEWISE_INLINE void finish_streams() {}

}  // namespace lanewise::portable
