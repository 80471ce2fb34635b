// Loads and stores of every type that is no wider than a lane, converting on the way.
#pragma once

#include "simd/simd.h"

namespace lanewise::LANEWISE_TARGET {

// Any narrower type can only be Packed.
template <class T>
inline constexpr bool kCanWiden = sizeof(Lane) < 8 || sizeof(T) >= 4;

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

// An integer type takes the low bits of a lane. In float lanes, that holds an integer's bits.
template <class T>
LANEWISE_INLINE Raw<T> encode(Vec v) {
  if constexpr (sizeof(T) == sizeof(Lane)) {
    return same_bits<Raw<T>>(v);
  } else {
    return narrow<T>(to_bits(v));
  }
}

#ifdef LANEWISE_HAS_TO_DOUBLES
template <>
LANEWISE_INLINE Vec decode<std::int32_t>(Raw<std::int32_t> raw) {
  return to_doubles(raw);
}
#endif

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
  return from_bits(to_top_halves(raw));
}
// To the nearest even. That could carry a NaN over into an infinity or a zero.
template <>
LANEWISE_INLINE Raw<BFloat> encode<BFloat>(Vec v) {
#ifdef LANEWISE_HAS_ROUNDED_TOP
  return top_halves(rounded_top(v));
#else
  const IVec rounded = to_bits(v) + 0x7fff - ((to_bits(v) & 0x10000) != 0);
  return top_halves(to_bits(select(is_nan(v), splat(__builtin_nanf("")), from_bits(rounded))));
#endif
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
LANEWISE_INLINE void store_four(T* p, const Vec (&v)[4]) {
#ifndef LANEWISE_IS_MINIMAL
  if constexpr (4 * sizeof(T) == sizeof(Lane)) {
    return store_raw(reinterpret_cast<Lane*>(p),
                     low_bytes(to_bits(v[0]), to_bits(v[1]), to_bits(v[2]), to_bits(v[3])));
  }
#endif
#ifdef LANEWISE_HAS_BFLOAT_SHORTCUT
  if constexpr (std::is_same_v<T, BFloat>) {
    if (__builtin_expect(try_store_bfloats(p, v), 1)) return;
  }
#endif
  LANEWISE_UNROLL
  for (int k = 0; k < 4; ++k) store(p + k * kLanes, v[k]);
}
template <class T>
LANEWISE_INLINE void stream(T* p, Vec v) {
  stream_raw(p, encode<T>(v));
}

// A whole register of narrow integers, several to a lane, on their way into sums.
template <class T>
class Packed {
 public:
#if LANEWISE_LANE_IS_FLOAT || LANEWISE_LANE_BITS < 32 || defined(LANEWISE_IS_MINIMAL)
  static constexpr Index kPerLane = 1;
#else
  static constexpr Index kPerLane = sizeof(Lane) / sizeof(T);

  LANEWISE_INLINE Packed(const T* p, All) : Packed(load_raw(reinterpret_cast<const Lane*>(p))) {}
  LANEWISE_INLINE Packed(const T* p, First elements)
      : Packed(load_register(p, elements.count * kSize<T>)) {}

  LANEWISE_INLINE Vec add_to(Vec total) const {
    if constexpr (kPerLane == 2) {
      return add_twos(total, raw_, Number{});
    } else {
      return add_fours(total, raw_, Number{});
    }
  }
  LANEWISE_INLINE Vec add_squares_to(Vec total) const {
    return add_squares_of_fours(total, raw_, Number{});
  }

 private:
  using Number = std::conditional_t<std::is_same_v<T, Bool>, std::uint8_t, T>;

  LANEWISE_INLINE explicit Packed(Register raw) : raw_(raw) {
    using Bytes = VectorOf<std::uint8_t, sizeof raw>::Type;
    const Bytes bytes = same_bits<Bytes>(raw), one = Bytes{} + 1;
    if constexpr (std::is_same_v<T, Bool>) raw_ = same_bits<Register>(bytes < one ? bytes : one);
  }

  Register raw_;
#endif
};

}  // namespace lanewise::LANEWISE_TARGET
