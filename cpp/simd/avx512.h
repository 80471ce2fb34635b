// AVX-512 F, BW, DQ and VL: Skylake servers, Zen 4 and their successors.
#pragma once

// GCC 12 warns about the deliberately undefined operands inside its own AVX-512 header.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#define LANEWISE_HAS_MASKED_LOAD 1

namespace lanewise::avx512 {

inline constexpr int kLanes = 16;
using Vec = float __attribute__((vector_size(64)));
using IVec = std::int32_t __attribute__((vector_size(64)));
using Mask = __mmask16;

LANEWISE_INLINE Mask less(Vec a, Vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
LANEWISE_INLINE Mask less_equal(Vec a, Vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
LANEWISE_INLINE Mask is_nan(Vec v) { return _mm512_cmp_ps_mask(v, v, _CMP_UNORD_Q); }
LANEWISE_INLINE Mask either(Mask a, Mask b) { return _kor_mask16(a, b); }
LANEWISE_INLINE bool any(Mask m) { return m != 0; }
LANEWISE_INLINE Vec select(Mask m, Vec yes, Vec no) { return _mm512_mask_blend_ps(m, no, yes); }
LANEWISE_INLINE Mask first_lanes(Index count) { return static_cast<Mask>((1u << count) - 1); }

LANEWISE_INLINE Vec splat(float value) { return _mm512_set1_ps(value); }
inline constexpr bool kHasExactFma = true;
LANEWISE_INLINE Vec fma(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
LANEWISE_INLINE Vec sqrt(Vec v) { return _mm512_sqrt_ps(v); }

// The instructions return their second operand when either is NaN, so lanes where the first is
// NaN are masked off and keep it.
LANEWISE_INLINE Mask is_number(Vec v) { return _mm512_cmp_ps_mask(v, v, _CMP_ORD_Q); }
LANEWISE_INLINE Vec min(Vec a, Vec b) { return _mm512_mask_min_ps(a, is_number(a), a, b); }
LANEWISE_INLINE Vec max(Vec a, Vec b) { return _mm512_mask_max_ps(a, is_number(a), a, b); }
LANEWISE_INLINE Vec at_least(Vec v, Vec low) { return _mm512_max_ps(low, v); }
LANEWISE_INLINE Vec at_most(Vec v, Vec high) { return _mm512_min_ps(high, v); }

LANEWISE_INLINE __m256i narrow(Vec v) { return _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT); }

// GCC would rather repeat a load than keep its result, which is slow when it straddles cache lines.
LANEWISE_INLINE Vec load(const float* p) {
  Vec v = _mm512_loadu_ps(p);
  asm("" : "+v"(v));
  return v;
}
LANEWISE_INLINE Vec load(const Half* p) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(p)));
}
LANEWISE_INLINE void store(float* p, Vec v) { _mm512_storeu_ps(p, v); }
LANEWISE_INLINE void store(Half* p, Vec v) {
  _mm256_storeu_si256(reinterpret_cast<__m256i_u*>(p), narrow(v));
}

LANEWISE_INLINE Vec load_first(const float* p, Index count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), p);
}
LANEWISE_INLINE Vec load_first(const Half* p, Index count) {
  return _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(first_lanes(count), p));
}
LANEWISE_INLINE void store_first(float* p, Vec v, Index count) {
  _mm512_mask_storeu_ps(p, first_lanes(count), v);
}
LANEWISE_INLINE void store_first(Half* p, Vec v, Index count) {
  _mm256_mask_storeu_epi16(p, first_lanes(count), narrow(v));
}

LANEWISE_INLINE Mask between(Index begin, Index end) {
  return static_cast<Mask>(first_lanes(end) & ~first_lanes(begin));
}
LANEWISE_INLINE Vec load_masked(const float* p, Mask m, Vec fill) {
  return _mm512_mask_loadu_ps(fill, m, p);
}
LANEWISE_INLINE Vec load_masked(const Half* p, Mask m, Vec fill) {
  return _mm512_mask_cvtph_ps(fill, m, _mm256_maskz_loadu_epi16(m, p));
}

LANEWISE_INLINE void stream(float* p, Vec v) { _mm512_stream_ps(p, v); }
LANEWISE_INLINE void stream(Half* p, Vec v) {
  _mm256_stream_si256(reinterpret_cast<__m256i*>(p), narrow(v));
}
LANEWISE_INLINE void finish_streams() { _mm_sfence(); }

}  // namespace lanewise::avx512
