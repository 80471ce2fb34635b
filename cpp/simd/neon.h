// AArch64 NEON, with nothing past Armv8.0: one build runs on a Cortex-A53 and on a Graviton.
#pragma once

#include <arm_neon.h>

#include "simd/pieces.h"

#define LANEWISE_HAS_INTERLEAVED_ACCESS 1
#define LANEWISE_HAS_PAIRWISE_ADD 1

namespace lanewise::neon {

inline constexpr int kLanes = 4;
using Vec = float32x4_t;
using IVec = std::int32_t __attribute__((vector_size(16)));
using Mask = uint32x4_t;

LANEWISE_INLINE Vec splat(float value) { return vdupq_n_f32(value); }
inline constexpr bool kHasExactFma = true;
LANEWISE_INLINE Vec fma(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
LANEWISE_INLINE Vec sqrt(Vec v) { return vsqrtq_f32(v); }
LANEWISE_INLINE Vec min(Vec a, Vec b) { return vminq_f32(a, b); }
LANEWISE_INLINE Vec max(Vec a, Vec b) { return vmaxq_f32(a, b); }
LANEWISE_INLINE Vec at_least(Vec v, Vec low) { return max(v, low); }
LANEWISE_INLINE Vec at_most(Vec v, Vec high) { return min(v, high); }
LANEWISE_INLINE Vec add_pairs(Vec a, Vec b) { return vpaddq_f32(a, b); }

LANEWISE_INLINE Mask less(Vec a, Vec b) { return vcltq_f32(a, b); }
LANEWISE_INLINE Mask less_equal(Vec a, Vec b) { return vcleq_f32(a, b); }
LANEWISE_INLINE Mask is_nan(Vec v) { return ~vceqq_f32(v, v); }
LANEWISE_INLINE Mask either(Mask a, Mask b) { return a | b; }
LANEWISE_INLINE bool any(Mask m) { return vmaxvq_u32(m) != 0; }
LANEWISE_INLINE Vec select(Mask m, Vec yes, Vec no) { return vbslq_f32(m, yes, no); }
LANEWISE_INLINE Mask first_lanes(Index count) {
  return vcltq_u32(Mask{0, 1, 2, 3}, vdupq_n_u32(static_cast<std::uint32_t>(count)));
}

// TBX moves bytes, and leaves `fill` where a source is out of range.
LANEWISE_INLINE IVec make_permutation(IVec sources) {
  return sources < 0 ? sources : sources * 0x04040404 + 0x03020100;
}
LANEWISE_INLINE Vec permute(Vec v, IVec permutation, Vec fill) {
  return vreinterpretq_f32_u8(vqtbx1q_u8(vreinterpretq_u8_f32(fill), vreinterpretq_u8_f32(v),
                                         reinterpret_cast<uint8x16_t>(permutation)));
}

LANEWISE_INLINE Vec widen(uint16x4_t bits) { return vcvt_f32_f16(vreinterpret_f16_u16(bits)); }
LANEWISE_INLINE uint16x4_t narrow(Vec v) { return vreinterpret_u16_f16(vcvt_f16_f32(v)); }
LANEWISE_INLINE const std::uint16_t* bits_of(const Half* p) {
  return reinterpret_cast<const std::uint16_t*>(p);
}
LANEWISE_INLINE std::uint16_t* bits_of(Half* p) { return reinterpret_cast<std::uint16_t*>(p); }

LANEWISE_INLINE Vec load(const float* p) { return vld1q_f32(p); }
LANEWISE_INLINE Vec load(const Half* p) { return widen(vld1_u16(bits_of(p))); }
LANEWISE_INLINE void store(float* p, Vec v) { vst1q_f32(p, v); }
LANEWISE_INLINE void store(Half* p, Vec v) { vst1_u16(bits_of(p), narrow(v)); }

LANEWISE_INLINE Vec load_first(const float* p, Index count) {
  return reinterpret_cast<Vec>(load_bytes(p, 4 * count));
}
LANEWISE_INLINE Vec load_first(const Half* p, Index count) {
  return widen(vget_low_u16(reinterpret_cast<uint16x8_t>(load_bytes(p, 2 * count))));
}
LANEWISE_INLINE void store_first(float* p, Vec v, Index count) {
  store_bytes(p, reinterpret_cast<Words>(v), 4 * count);
}
LANEWISE_INLINE void store_first(Half* p, Vec v, Index count) {
  store_bytes(p, reinterpret_cast<Words>(vcombine_u16(narrow(v), uint16x4_t{})), 2 * count);
}

// Arm cores notice a run of whole-line stores and stop allocating cache for it by themselves.
template <class T>
LANEWISE_INLINE void stream(T* p, Vec v) {
  store(p, v);
}
LANEWISE_INLINE void finish_streams() {}

// LD2 to LD4 and ST2 to ST4 sort interleaved components on the way to and from memory.
#define LANEWISE_INTERLEAVED_ACCESS(N)                                     \
  LANEWISE_INLINE void load_components(const float* p, Vec(&v)[N]) {       \
    const float32x4x##N##_t all = vld##N##q_f32(p);                        \
    LANEWISE_UNROLL for (int i = 0; i < N; ++i) v[i] = all.val[i];         \
  }                                                                        \
  LANEWISE_INLINE void load_components(const Half* p, Vec(&v)[N]) {        \
    const uint16x4x##N##_t all = vld##N##_u16(bits_of(p));                 \
    LANEWISE_UNROLL for (int i = 0; i < N; ++i) v[i] = widen(all.val[i]);  \
  }                                                                        \
  LANEWISE_INLINE void store_components(float* p, const Vec(&v)[N]) {      \
    float32x4x##N##_t all;                                                 \
    LANEWISE_UNROLL for (int i = 0; i < N; ++i) all.val[i] = v[i];         \
    vst##N##q_f32(p, all);                                                 \
  }                                                                        \
  LANEWISE_INLINE void store_components(Half* p, const Vec(&v)[N]) {       \
    uint16x4x##N##_t all;                                                  \
    LANEWISE_UNROLL for (int i = 0; i < N; ++i) all.val[i] = narrow(v[i]); \
    vst##N##_u16(bits_of(p), all);                                         \
  }
LANEWISE_INTERLEAVED_ACCESS(2)
LANEWISE_INTERLEAVED_ACCESS(3)
LANEWISE_INTERLEAVED_ACCESS(4)
#undef LANEWISE_INTERLEAVED_ACCESS

}  // namespace lanewise::neon
