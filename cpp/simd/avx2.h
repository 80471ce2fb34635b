// AVX2 with FMA and F16C.
#pragma once

#include <immintrin.h>

#include "simd/pieces.h"

namespace lanewise::avx2 {

inline constexpr int kLanes = 8;
using Vec = float __attribute__((vector_size(32)));
using IVec = std::int32_t __attribute__((vector_size(32)));
using Mask = Vec;

LANEWISE_INLINE Mask less(Vec a, Vec b) { return _mm256_cmp_ps(a, b, _CMP_LT_OQ); }
LANEWISE_INLINE Mask less_equal(Vec a, Vec b) { return _mm256_cmp_ps(a, b, _CMP_LE_OQ); }
LANEWISE_INLINE Mask is_nan(Vec v) { return _mm256_cmp_ps(v, v, _CMP_UNORD_Q); }
LANEWISE_INLINE Mask either(Mask a, Mask b) { return _mm256_or_ps(a, b); }
LANEWISE_INLINE bool any(Mask m) { return _mm256_movemask_ps(m) != 0; }
LANEWISE_INLINE Vec select(Mask m, Vec yes, Vec no) { return _mm256_blendv_ps(no, yes, m); }
LANEWISE_INLINE Mask first_lanes(Index count) {
  return reinterpret_cast<Mask>(IVec{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<std::int32_t>(count));
}

LANEWISE_INLINE Vec splat(float value) { return _mm256_set1_ps(value); }
inline constexpr bool kHasExactFma = true;
LANEWISE_INLINE Vec fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
LANEWISE_INLINE Vec sqrt(Vec v) { return _mm256_sqrt_ps(v); }

// The instructions return their second operand when either is NaN. A NaN in the first is put
// back by its mask, whose bits are a NaN too.
LANEWISE_INLINE Vec min(Vec a, Vec b) { return _mm256_or_ps(_mm256_min_ps(a, b), is_nan(a)); }
LANEWISE_INLINE Vec max(Vec a, Vec b) { return _mm256_or_ps(_mm256_max_ps(a, b), is_nan(a)); }
LANEWISE_INLINE Vec at_least(Vec v, Vec low) { return _mm256_max_ps(low, v); }
LANEWISE_INLINE Vec at_most(Vec v, Vec high) { return _mm256_min_ps(high, v); }

LANEWISE_INLINE IVec make_permutation(IVec sources) { return sources; }
LANEWISE_INLINE Vec permute(Vec v, IVec permutation, Vec fill) {
  return select(reinterpret_cast<Mask>(permutation), fill,
                _mm256_permutevar8x32_ps(v, reinterpret_cast<__m256i>(permutation)));
}

LANEWISE_INLINE __m128i narrow(Vec v) { return _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT); }

// GCC would rather repeat a load than keep its result, which is slow when it straddles cache lines.
LANEWISE_INLINE Vec load(const float* p) {
  Vec v = _mm256_loadu_ps(p);
  asm("" : "+x"(v));
  return v;
}
LANEWISE_INLINE Vec load(const Half* p) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i_u*>(p)));
}
LANEWISE_INLINE void store(float* p, Vec v) { _mm256_storeu_ps(p, v); }
LANEWISE_INLINE void store(Half* p, Vec v) {
  _mm_storeu_si128(reinterpret_cast<__m128i_u*>(p), narrow(v));
}

// AMD's manual allows the lanes that are masked off to fault, and under qemu they do. So a load
// that might reach into another page goes in pieces.
LANEWISE_INLINE Vec load_first(const float* p, Index count) {
  constexpr std::uintptr_t kPage = 4096;
  if (__builtin_expect(
          count == 0 || reinterpret_cast<std::uintptr_t>(p) % kPage > kPage - sizeof(Vec), 0)) {
    const Index low = count < 4 ? count : 4;
    return _mm256_set_m128(reinterpret_cast<__m128>(load_bytes(p + low, 4 * (count - low))),
                           reinterpret_cast<__m128>(load_bytes(p, 4 * low)));
  }
  return _mm256_maskload_ps(p, _mm256_castps_si256(first_lanes(count)));
}
LANEWISE_INLINE Vec load_first(const Half* p, Index count) {
  return _mm256_cvtph_ps(reinterpret_cast<__m128i>(load_bytes(p, 2 * count)));
}
// In pieces, because AMD cores before Zen 4 run the masked store as a long microcode routine.
LANEWISE_INLINE void store_first(float* p, Vec v, Index count) {
  __m128 rest = _mm256_castps256_ps128(v);
  if (count > 4) {
    _mm_storeu_ps(p, rest);
    rest = _mm256_extractf128_ps(v, 1);
    p += 4;
    count -= 4;
  }
  store_bytes(p, reinterpret_cast<Words>(rest), 4 * count);
}
LANEWISE_INLINE void store_first(Half* p, Vec v, Index count) {
  store_bytes(p, reinterpret_cast<Words>(narrow(v)), 2 * count);
}

LANEWISE_INLINE void stream(float* p, Vec v) { _mm256_stream_ps(p, v); }
LANEWISE_INLINE void stream(Half* p, Vec v) {
  _mm_stream_si128(reinterpret_cast<__m128i*>(p), narrow(v));
}
LANEWISE_INLINE void finish_streams() { _mm_sfence(); }

}  // namespace lanewise::avx2
