// What AVX2 and AVX-512 spell alike, apart from the prefix in LANEWISE_X86_PREFIX.
#pragma once

// GCC 12 warns about the deliberately undefined operands inside its own AVX-512 header.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#define LANEWISE_NARROWEST_BYTES 16
#include "simd/lanes.h"

// The intrinsic for whole registers: as it is named, for the float lanes, or for the integer lanes.
#define X86(name) LANEWISE_JOIN(LANEWISE_X86_PREFIX, name, )
#if LANEWISE_LANE_BITS == 32
#define X86_FLOAT(name, rest) LANEWISE_JOIN(X86(name), _ps, rest)
#else
#define X86_FLOAT(name, rest) LANEWISE_JOIN(X86(name), _pd, rest)
#endif
#define X86_INT(name, rest) LANEWISE_JOIN(X86(name), LANEWISE_LANE_BITS, rest)

namespace lanewise::LANEWISE_TARGET {

#if LANEWISE_LANE_IS_FLOAT
inline constexpr bool kHasExactFma = true;
LANEWISE_INLINE Vec fma(Vec a, Vec b, Vec c) { return X86_FLOAT(fmadd, )(a, b, c); }
LANEWISE_INLINE Vec sqrt(Vec v) { return X86_FLOAT(sqrt, )(v); }
LANEWISE_INLINE Vec at_least(Vec v, Vec low) { return X86_FLOAT(max, )(low, v); }
LANEWISE_INLINE Vec at_most(Vec v, Vec high) { return X86_FLOAT(min, )(high, v); }
#endif

#if LANEWISE_LANE_IS_FLOAT && LANEWISE_LANE_BITS == 32
LANEWISE_INLINE Vec widen_halves(Raw<Half> raw) { return X86(cvtph_ps)(raw); }
LANEWISE_INLINE Raw<Half> narrow_halves(Vec v) {
  return X86(cvtps_ph)(v, _MM_FROUND_TO_NEAREST_INT);
}
#elif LANEWISE_LANE_IS_FLOAT
#define LANEWISE_HAS_TO_DOUBLES 1
LANEWISE_INLINE Vec to_doubles(Raw<std::int32_t> raw) {
  asm("" : "+v"(raw));  // From memory, qemu 7.2 would read twice as much as the instruction does.
  return X86(cvtepi32_pd)(raw);
}
#endif

#define LANEWISE_WIDEN(T, name) \
  LANEWISE_INLINE IVec widen(Raw<T> raw, T) { return same_bits<IVec>(X86_INT(name, )(raw)); }
#if LANEWISE_LANE_BITS == 16 || LANEWISE_LANE_BITS == 32
LANEWISE_WIDEN(std::int8_t, cvtepi8_epi)
LANEWISE_WIDEN(std::uint8_t, cvtepu8_epi)
#endif
#if LANEWISE_LANE_BITS == 32
LANEWISE_WIDEN(std::int16_t, cvtepi16_epi)
LANEWISE_WIDEN(std::uint16_t, cvtepu16_epi)
#elif LANEWISE_LANE_BITS == 64
LANEWISE_WIDEN(std::int32_t, cvtepi32_epi)
LANEWISE_WIDEN(std::uint32_t, cvtepu32_epi)
#endif
#undef LANEWISE_WIDEN

#if LANEWISE_LANE_BITS == 16
LANEWISE_INLINE Vec fraction_of(Vec a, Vec b) {
  return same_bits<Vec>(X86(mulhrs_epi16)(same_bits<Register>(a), same_bits<Register>(b)));
}
#endif

// Of lanes from -128 to 255. Packing keeps to each 16 bytes of a register, which are then sorted.
LANEWISE_INLINE Register low_bytes(IVec a, IVec b, IVec c, IVec d) {
  const auto low_halves = [](IVec first, IVec second) LANEWISE_INLINE_LAMBDA {
    return X86(packs_epi32)(same_bits<Register>(first), same_bits<Register>(second)) &
           X86(set1_epi16)(0xff);
  };
  const Register packed = X86(packus_epi16)(low_halves(a, b), low_halves(c, d));
#if LANEWISE_VECTOR_BYTES == 64
  return _mm512_permutexvar_epi32(
      _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), packed);
#else
  return _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
#endif
}

// The first and the second of each two adjacent elements, extended to the `Wide` that they lie in.
template <class Wide>
struct Twos {
  using V = typename VectorOf<Wide, sizeof(Register)>::Type;
  static constexpr int kBits = 4 * sizeof(Wide);
  V first, second;

  LANEWISE_INLINE explicit Twos(auto raw)
      : first(std::is_signed_v<Wide> ? same_bits<V>(raw) << kBits >> kBits
                                     : same_bits<V>(raw) & Wide{(1ull << kBits) - 1}),
        second(same_bits<V>(raw) >> kBits) {}
};

template <class T>
LANEWISE_INLINE IVec add_twos(IVec total, auto raw, T) {
  const Twos<std::conditional_t<std::is_signed_v<T>, Int, UInt>> twos(raw);
  return total + same_bits<IVec>(twos.first + twos.second);
}

// The sum of each two products of 16-bit elements.
LANEWISE_INLINE Register dot_twos(auto a, auto b) {
  return X86(madd_epi16)(same_bits<Register>(a), same_bits<Register>(b));
}

#if LANEWISE_LANE_BITS == 32
LANEWISE_INLINE IVec add_twos(IVec total, Register raw, std::int16_t) {
  return total + same_bits<IVec>(dot_twos(raw, X86(set1_epi16)(1)));
}
template <class T>
LANEWISE_INLINE IVec add_fours(IVec total, Register raw, T) {
  const Register ones = X86(set1_epi8)(1);  // The first factor is unsigned, and the second signed.
  return add_twos(
      total, std::is_signed_v<T> ? X86(maddubs_epi16)(ones, raw) : X86(maddubs_epi16)(raw, ones),
      std::int16_t{});
}
template <class T>
LANEWISE_INLINE IVec add_squares_of_fours(IVec total, Register raw, T) {
  const auto [a, b] =
      Twos<std::conditional_t<std::is_signed_v<T>, std::int16_t, std::uint16_t>>(raw);
  return total + (same_bits<IVec>(dot_twos(a, a)) + same_bits<IVec>(dot_twos(b, b)));
}
#elif LANEWISE_LANE_BITS == 64
LANEWISE_INLINE IVec add_fours(IVec total, Register raw, std::int16_t) {
  return add_twos(total, dot_twos(raw, X86(set1_epi16)(1)), std::int32_t{});
}
LANEWISE_INLINE IVec add_fours(IVec total, Register raw, std::uint16_t) {
  const auto [a, b] = Twos<std::uint32_t>(raw);
  return add_twos(total, a + b, std::uint32_t{});
}
LANEWISE_INLINE IVec add_squares_of_fours(IVec total, Register raw, std::int16_t) {
  return add_twos(total, dot_twos(raw, raw), std::uint32_t{});
}
LANEWISE_INLINE IVec add_squares_of_fours(IVec total, Register raw, std::uint16_t) {
  const auto [a, b] = Twos<std::uint32_t>(raw);
  return add_twos(add_twos(total, a * a, std::uint32_t{}), b * b, std::uint32_t{});
}
#endif

// GCC would rather repeat a load than keep its result, which is slow when it straddles cache lines.
template <class T>
LANEWISE_INLINE Raw<T> load_raw(const T* p) {
  Raw<T> raw{};
  if constexpr (kRawBytes<T> < sizeof raw) {
    raw = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(p));
  } else {
    __builtin_memcpy(&raw, p, sizeof raw);
  }
  if constexpr (sizeof(T) == sizeof(Lane)) asm("" : "+v"(raw));
  return raw;
}

template <class T>
LANEWISE_INLINE void store_raw(T* p, Raw<T> raw) {
  __builtin_memcpy(p, &raw, kRawBytes<T>);
}

template <class T>
LANEWISE_INLINE void stream_raw(T* p, Raw<T> raw) {
  if constexpr (kRawBytes<T> == 64) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(p), raw);
  } else if constexpr (kRawBytes<T> == 32) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(p), _mm256_castsi256_si128(raw));
    _mm_stream_si128(reinterpret_cast<__m128i*>(p) + 1, _mm256_extracti128_si256(raw, 1));
  } else if constexpr (kRawBytes<T> == 16) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(p), raw);
  } else {
    store_raw(p, raw);
  }
}
LANEWISE_INLINE void finish_streams() { _mm_sfence(); }

}  // namespace lanewise::LANEWISE_TARGET
