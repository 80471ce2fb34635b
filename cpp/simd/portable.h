// The fallback for any little-endian CPU, in the compiler's generic vectors (SSE2 on x86-64). Few
// CPUs need it, so it is kept small: it has no narrow lanes, and converts nearly every type per
// tile.
#pragma once

#define LANEWISE_VECTOR_BYTES 16
#define LANEWISE_NARROWEST_BYTES 8
#define LANEWISE_IS_MINIMAL 1
#include "simd/pieces.h"

namespace lanewise::LANEWISE_TARGET {

using Mask = IVec;

LANEWISE_INLINE Mask first_lanes(Index count) { return lane_numbers() < splat_int(count); }
LANEWISE_INLINE bool any(Mask m) { return (same_bits<Words>(m)[0] | same_bits<Words>(m)[1]) != 0; }
LANEWISE_INLINE Mask less_equal(Vec a, Vec b) { return same_bits<Mask>(a <= b); }
LANEWISE_INLINE Vec select(Mask m, Vec yes, Vec no) { return m ? yes : no; }

#if LANEWISE_LANE_IS_FLOAT
inline constexpr bool kHasExactFma = false;
LANEWISE_INLINE Mask either(Mask a, Mask b) { return a | b; }
LANEWISE_INLINE Mask less(Vec a, Vec b) { return same_bits<Mask>(a < b); }
LANEWISE_INLINE Mask is_nan(Vec v) { return same_bits<Mask>(v != v); }
LANEWISE_INLINE Vec fma(Vec a, Vec b, Vec c) { return a * b + c; }
LANEWISE_INLINE Vec sqrt(Vec v) {
  for (int i = 0; i < kLanes; ++i) v[i] = static_cast<Lane>(__builtin_sqrt(v[i]));
  return v;
}

// A comparison with NaN picks `b`. A NaN in `a` is put back by its mask, whose bits are a NaN too.
LANEWISE_INLINE Vec min(Vec a, Vec b) { return from_bits(to_bits(a < b ? a : b) | is_nan(a)); }
LANEWISE_INLINE Vec max(Vec a, Vec b) { return from_bits(to_bits(a > b ? a : b) | is_nan(a)); }
LANEWISE_INLINE Vec at_least(Vec v, Vec low) { return low > v ? low : v; }
LANEWISE_INLINE Vec at_most(Vec v, Vec high) { return high < v ? high : v; }
#endif

LANEWISE_INLINE IVec make_permutation(IVec sources) { return sources; }
LANEWISE_INLINE Vec permute(Vec v, IVec permutation, Vec fill) {
  Vec moved;
  for (int i = 0; i < kLanes; ++i) moved[i] = v[permutation[i] & (kLanes - 1)];
  return permutation < 0 ? fill : moved;
}

template <class T>
LANEWISE_INLINE IVec widen(Raw<T> raw, T) {
  return __builtin_convertvector(read<Elements<T>>(&raw), IVec);
}
template <class T>
LANEWISE_INLINE Raw<T> narrow(IVec v) {
  Raw<T> raw{};
  write(&raw, __builtin_convertvector(v, Elements<T>));
  return raw;
}

#if LANEWISE_LANE_IS_FLOAT && LANEWISE_LANE_BITS == 32
LANEWISE_INLINE IVec to_top_halves(Raw<std::uint16_t> raw) {
  return widen(raw, std::uint16_t{}) << 16;
}
LANEWISE_INLINE Raw<std::uint16_t> top_halves(IVec v) { return narrow<std::uint16_t>(v >> 16); }

inline constexpr int kExtraMantissaBits = 23 - 10;
inline constexpr std::int32_t kRebias = (127 - 15) << 23;
inline constexpr std::int32_t kSmallestNormalHalf = kRebias + (1 << 23);  // 2^-14, as float bits

LANEWISE_INLINE Vec widen_halves(Raw<Half> raw) {
  const IVec half = __builtin_convertvector(same_bits<Elements<std::uint16_t>>(raw), IVec);
  const IVec magnitude = half & 0x7fff;
  IVec bits = (magnitude << kExtraMantissaBits) + kRebias;
  bits += (magnitude >= 0x7c00) & kRebias;  // Infinity and NaN take the top exponent.
  const Vec subnormal = __builtin_convertvector(magnitude, Vec) * 0x1p-24f;
  bits = magnitude < 0x400 ? reinterpret_cast<IVec>(subnormal) : bits;
  return reinterpret_cast<Vec>(bits | ((half > 0x7fff) & INT32_MIN));
}

// Rounds to nearest, ties to even.
LANEWISE_INLINE Raw<Half> narrow_halves(Vec v) {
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
  return narrow<std::uint16_t>(half);
}
#endif

template <class T>
LANEWISE_INLINE Raw<T> load_raw(const T* p) {
  return raw_of<T>(load_bytes(p, kRawBytes<T>));
}
template <class T>
LANEWISE_INLINE void store_raw(T* p, Raw<T> raw) {
  store_bytes(p, words_of(raw), kRawBytes<T>);
}

static __attribute__((noinline, unused)) Words load_part(const void* p, Index bytes) {
  return load_bytes(p, bytes);
}
static __attribute__((noinline, unused)) void store_part(void* p, Words words, Index bytes) {
  store_bytes(p, words, bytes);
}
template <class T>
LANEWISE_INLINE Raw<T> load_raw(const T* p, Index count) {
  return raw_of<T>(load_part(p, count * kSize<T>));
}
template <class T>
LANEWISE_INLINE void store_raw(T* p, Raw<T> raw, Index count) {
  store_part(p, words_of(raw), count * kSize<T>);
}

template <class T>
LANEWISE_INLINE void stream_raw(T* p, Raw<T> raw) {
  store_raw(p, raw);
}
LANEWISE_INLINE void finish_streams() {}

}  // namespace lanewise::LANEWISE_TARGET
