// Loads and stores of every type that is no wider than a lane, converting on the way.
#pragma once

#include "simd/simd.h"

namespace lanewise::LANEWISE_TARGET {

template <class T>
LANEWISE_INLINE Vec decode(Raw<T> raw) {
  if constexpr (std::is_same_v<T, Lane>) {
    return same_bits<Vec>(raw);
  } else if constexpr (std::is_same_v<T, Bool>) {
    return min(decode<decltype(T::byte)>(raw), splat(1));
  } else if constexpr (sizeof(T) == sizeof(Lane)) {
    return __builtin_convertvector(same_bits<Elements<T>>(raw), Vec);
  } else {
    return __builtin_convertvector(widen(raw, T{}), Vec);
  }
}

// For an integer type, `v` must be whole. It wraps.
template <class T>
LANEWISE_INLINE Raw<T> encode(Vec v) {
  if constexpr (std::is_same_v<T, Lane>) {
    return same_bits<Raw<T>>(v);
  } else {
    return narrow<T>(__builtin_convertvector(v, IVec));
  }
}

#if LANEWISE_LANE_IS_FLOAT && LANEWISE_LANE_BITS == 32
template <>
LANEWISE_INLINE Vec decode<Half>(Raw<Half> raw) {
  return widen_halves(raw);
}
template <>
LANEWISE_INLINE Raw<Half> encode<Half>(Vec v) {
  return narrow_halves(v);
}

template <>
LANEWISE_INLINE Vec decode<BFloat>(Raw<BFloat> raw) {
  return from_bits(widen(raw, std::uint16_t{}) << 16);
}
// To the nearest even. That could carry a NaN over into an infinity or a zero.
template <>
LANEWISE_INLINE Raw<BFloat> encode<BFloat>(Vec v) {
  const auto bits = same_bits<UVec>(v);
  const UVec rounded = bits + 0x7fff + ((bits >> 16) & 1);
  const Vec kept = select(is_nan(v), splat(__builtin_nanf("")), same_bits<Vec>(rounded));
  return narrow<std::uint16_t>(same_bits<IVec>(same_bits<UVec>(kept) >> 16));
}
#endif

template <class T>
LANEWISE_INLINE Vec load(const T* p, All = {}) {
  return decode<T>(load_raw(p));
}
template <class T>
LANEWISE_INLINE Vec load(const T* p, First lanes) {
  return decode<T>(load_raw(p, lanes.count));
}
template <class T>
LANEWISE_INLINE void store(T* p, Vec v, All = {}) {
  store_raw(p, encode<T>(v));
}
template <class T>
LANEWISE_INLINE void store(T* p, Vec v, First lanes) {
  store_raw(p, encode<T>(v), lanes.count);
}
template <class T>
LANEWISE_INLINE void stream(T* p, Vec v) {
  stream_raw(p, encode<T>(v));
}

#if !LANEWISE_LANE_IS_FLOAT && LANEWISE_LANE_BITS == 32 && !defined(LANEWISE_IS_MINIMAL)
#define LANEWISE_ADDS_NEIGHBOURS 1

LANEWISE_INLINE Register load_register(const void* p, All, Index) {
  return load_raw(static_cast<const Lane*>(p));
}
LANEWISE_INLINE Register load_register(const void* p, First elements, Index size) {
  return load_register(p, elements.count * size);
}

// Adds a whole register of narrow integers to `total`, several to a lane.
template <class T, class Count>
LANEWISE_INLINE Vec add_register(Vec total, const T* p, Count elements) {
  const Register raw = load_register(p, elements, sizeof(T));
  const auto add = [&](Register values, auto type) LANEWISE_INLINE_LAMBDA {
#ifdef LANEWISE_HAS_PAIRWISE_ACCUMULATE
    return add_neighbours(values, type, total);
#else
    return total + add_neighbours(values, type);
#endif
  };
  if constexpr (std::is_same_v<T, Bool>) {
    using Bytes = VectorOf<std::uint8_t, sizeof raw>::Type;
    const Bytes bytes = same_bits<Bytes>(raw), one = Bytes{} + 1;
    return add(same_bits<Register>(bytes < one ? bytes : one), std::uint8_t{});
  } else {
    return add(raw, T{});
  }
}
#endif

}  // namespace lanewise::LANEWISE_TARGET
