// AArch64 NEON, with nothing past Armv8.0: one build runs on a Cortex-A53 and on a Graviton.
#pragma once

#include <arm_neon.h>

#define LANEWISE_VECTOR_BYTES 16
#define LANEWISE_NARROWEST_BYTES 8
#define LANEWISE_HAS_INTERLEAVED_ACCESS 1
#define LANEWISE_HAS_GROUP_ACCESS 1
#define LANEWISE_SPECIALIZES 1
#include "simd/pieces.h"

// The intrinsic for these lanes: as floats, or as unsigned integers.
#define NEON_FLOAT(name) LANEWISE_JOIN(name, _f, LANEWISE_LANE_BITS)
#define NEON_BITS(name) LANEWISE_JOIN(name, _u, LANEWISE_LANE_BITS)

namespace lanewise::LANEWISE_TARGET {

using Mask = IVec;

LANEWISE_INLINE Mask first_lanes(Index count) { return lane_numbers() < splat_int(count); }
LANEWISE_INLINE bool any(Mask m) { return vmaxvq_u32(same_bits<uint32x4_t>(m)) != 0; }
LANEWISE_INLINE Mask less_equal(Vec a, Vec b) { return same_bits<Mask>(a <= b); }
LANEWISE_INLINE Vec select(Mask m, Vec yes, Vec no) {
  return same_bits<Vec>(
      NEON_BITS(vbslq)(same_bits<UVec>(m), same_bits<UVec>(yes), same_bits<UVec>(no)));
}

#if LANEWISE_LANE_IS_FLOAT
#define LANEWISE_HAS_PAIRWISE_ADD 1
inline constexpr bool kHasExactFma = true;
LANEWISE_INLINE Mask either(Mask a, Mask b) { return a | b; }
LANEWISE_INLINE Mask less(Vec a, Vec b) { return same_bits<Mask>(a < b); }
LANEWISE_INLINE Mask is_nan(Vec v) { return same_bits<Mask>(v != v); }
LANEWISE_INLINE Vec fma(Vec a, Vec b, Vec c) { return NEON_FLOAT(vfmaq)(c, a, b); }
LANEWISE_INLINE Vec sqrt(Vec v) { return NEON_FLOAT(vsqrtq)(v); }
LANEWISE_INLINE Vec min(Vec a, Vec b) { return NEON_FLOAT(vminq)(a, b); }
LANEWISE_INLINE Vec max(Vec a, Vec b) { return NEON_FLOAT(vmaxq)(a, b); }
LANEWISE_INLINE Vec at_least(Vec v, Vec low) { return max(v, low); }
LANEWISE_INLINE Vec at_most(Vec v, Vec high) { return min(v, high); }
LANEWISE_INLINE Vec add_pairs(Vec a, Vec b) { return NEON_FLOAT(vpaddq)(a, b); }
#define LANEWISE_HAS_PAIRWISE_EXTREMES 1
LANEWISE_INLINE Vec min_pairs(Vec a, Vec b) { return NEON_FLOAT(vpminq)(a, b); }
LANEWISE_INLINE Vec max_pairs(Vec a, Vec b) { return NEON_FLOAT(vpmaxq)(a, b); }
#define LANEWISE_HAS_NEAREST_INT 1
LANEWISE_INLINE IVec nearest_int(Vec v) {
  return same_bits<IVec>(NEON_FLOAT(LANEWISE_JOIN(vcvtnq_s, LANEWISE_LANE_BITS, ))(v));
}
#elif LANEWISE_LANE_BITS > 8
#define LANEWISE_HAS_PAIRWISE_ADD 1
LANEWISE_INLINE Vec add_pairs(Vec a, Vec b) {
  return same_bits<Vec>(NEON_BITS(vpaddq)(same_bits<UVec>(a), same_bits<UVec>(b)));
}
#endif

// TBX moves bytes, and leaves `fill` where a source is out of range.
LANEWISE_INLINE IVec make_permutation(IVec sources) { return pieces_of<std::int8_t>(sources); }
LANEWISE_INLINE Vec permute(Vec v, IVec permutation, Vec fill) {
  return same_bits<Vec>(vqtbx1q_u8(same_bits<uint8x16_t>(fill), same_bits<uint8x16_t>(v),
                                   same_bits<uint8x16_t>(permutation)));
}

struct ByteTable {
  uint8x16x4_t quarters[4];

  LANEWISE_INLINE explicit ByteTable(const Byte* table) {
    LANEWISE_UNROLL
    for (int i = 0; i < 4; ++i)
      quarters[i] = vld1q_u8_x4(reinterpret_cast<const std::uint8_t*>(table) + 64 * i);
  }
  LANEWISE_INLINE Register operator()(Register indices) const {
    const auto i = same_bits<uint8x16_t>(indices);
    const uint8x16_t low = vqtbx4q_u8(vqtbl4q_u8(quarters[0], i), quarters[1], i ^ 64);
    return same_bits<Register>(
        vqtbx4q_u8(vqtbx4q_u8(low, quarters[2], i ^ 128), quarters[3], i ^ 192));
  }
};

#if LANEWISE_LANE_IS_FLOAT && LANEWISE_LANE_BITS == 32
LANEWISE_INLINE IVec to_top_halves(Raw<std::uint16_t> raw) {
  return vshll_n_s16(same_bits<int16x4_t>(raw), 16);
}
LANEWISE_INLINE Raw<std::uint16_t> top_halves(IVec v) {
  return same_bits<Raw<std::uint16_t>>(vshrn_n_s32(v, 16));
}
LANEWISE_INLINE Vec widen_halves(Raw<Half> raw) {
  return vcvt_f32_f16(same_bits<float16x4_t>(raw));
}
LANEWISE_INLINE Raw<Half> narrow_halves(Vec v) { return same_bits<Raw<Half>>(vcvt_f16_f32(v)); }
#endif

#define LANEWISE_WIDEN(T, widened) \
  LANEWISE_INLINE IVec widen(Raw<T> raw, T) { return same_bits<IVec>(widened); }
#if LANEWISE_LANE_BITS == 16
LANEWISE_WIDEN(std::int8_t, vmovl_s8(same_bits<int8x8_t>(raw)))
LANEWISE_WIDEN(std::uint8_t, vmovl_u8(same_bits<uint8x8_t>(raw)))
LANEWISE_INLINE Vec fraction_of(Vec a, Vec b) {
  return from_bits(vqrdmulhq_s16(to_bits(a), to_bits(b)));
}
#elif LANEWISE_LANE_BITS == 32
LANEWISE_WIDEN(std::int8_t, vmovl_s16(vget_low_s16(vmovl_s8(same_bits<int8x8_t>(raw)))))
LANEWISE_WIDEN(std::uint8_t, vmovl_u16(vget_low_u16(vmovl_u8(same_bits<uint8x8_t>(raw)))))
LANEWISE_WIDEN(std::int16_t, vmovl_s16(same_bits<int16x4_t>(raw)))
LANEWISE_WIDEN(std::uint16_t, vmovl_u16(same_bits<uint16x4_t>(raw)))
#elif LANEWISE_LANE_BITS == 64
LANEWISE_WIDEN(std::int32_t, vmovl_s32(same_bits<int32x2_t>(raw)))
LANEWISE_WIDEN(std::uint32_t, vmovl_u32(same_bits<uint32x2_t>(raw)))
#endif
#undef LANEWISE_WIDEN

// SADALP and UADALP widen, add in pairs and accumulate, all at once.
#define LANEWISE_ACCUMULATE(T, Narrow, Wide, narrow, wide)                       \
  LANEWISE_INLINE IVec add_fours(IVec total, Register raw, T) {                  \
    const auto pairs = vpaddlq_##narrow(same_bits<Narrow>(raw));                 \
    return same_bits<IVec>(vpadalq_##wide(same_bits<Wide>(total), pairs));       \
  }                                                                              \
  LANEWISE_INLINE IVec add_squares_of_fours(IVec total, Register raw, T) {       \
    const auto v = same_bits<Narrow>(raw);                                       \
    const auto low = vmull_##narrow(vget_low_##narrow(v), vget_low_##narrow(v)); \
    const Wide half = vpadalq_##wide(same_bits<Wide>(total), low);               \
    return same_bits<IVec>(vpadalq_##wide(half, vmull_high_##narrow(v, v)));     \
  }
#if LANEWISE_LANE_BITS == 32
LANEWISE_ACCUMULATE(std::int8_t, int8x16_t, int32x4_t, s8, s16)
LANEWISE_ACCUMULATE(std::uint8_t, uint8x16_t, uint32x4_t, u8, u16)
LANEWISE_INLINE IVec add_twos(IVec total, Register raw, std::int16_t) {
  return vpadalq_s16(total, same_bits<int16x8_t>(raw));
}
LANEWISE_INLINE IVec add_twos(IVec total, Register raw, std::uint16_t) {
  return same_bits<IVec>(vpadalq_u16(same_bits<UVec>(total), same_bits<uint16x8_t>(raw)));
}
#elif LANEWISE_LANE_BITS == 64
LANEWISE_ACCUMULATE(std::int16_t, int16x8_t, int64x2_t, s16, s32)
LANEWISE_ACCUMULATE(std::uint16_t, uint16x8_t, uint64x2_t, u16, u32)
LANEWISE_INLINE IVec add_twos(IVec total, Register raw, std::int32_t) {
  return vpadalq_s32(total, same_bits<int32x4_t>(raw));
}
LANEWISE_INLINE IVec add_twos(IVec total, Register raw, std::uint32_t) {
  return same_bits<IVec>(vpadalq_u32(same_bits<UVec>(total), same_bits<uint32x4_t>(raw)));
}
#endif
#undef LANEWISE_ACCUMULATE

LANEWISE_INLINE Register low_bytes(IVec a, IVec b, IVec c, IVec d) {
  const auto low_halves = [](IVec first, IVec second) LANEWISE_INLINE_LAMBDA {
    return same_bits<uint8x16_t>(
        vuzp1q_u16(same_bits<uint16x8_t>(first), same_bits<uint16x8_t>(second)));
  };
  return same_bits<Register>(vuzp1q_u8(low_halves(a, b), low_halves(c, d)));
}

template <class T>
LANEWISE_INLINE Raw<T> narrow(IVec v) {
  if constexpr (sizeof(Lane) == 2) return same_bits<Raw<T>>(vmovn_u16(same_bits<uint16x8_t>(v)));
  const uint16x4_t shorts = vmovn_u32(same_bits<uint32x4_t>(v));
  if constexpr (sizeof(T) == 2) return same_bits<Raw<T>>(shorts);
  return same_bits<Raw<T>>(vuzp1_u8(same_bits<uint8x8_t>(shorts), same_bits<uint8x8_t>(shorts)));
}

template <class T>
LANEWISE_INLINE Raw<T> load_raw(const T* p) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(p);
  if constexpr (kRawBytes<T> == 16) {
    return same_bits<Raw<T>>(vld1q_u8(bytes));
  } else if constexpr (kRawBytes<T> == 8) {
    return same_bits<Raw<T>>(vld1_u8(bytes));
  } else {
    return same_bits<Raw<T>>(vdup_n_u32(read<std::uint32_t>(p)));
  }
}
template <class T>
LANEWISE_INLINE void store_raw(T* p, Raw<T> raw) {
  auto* bytes = reinterpret_cast<std::uint8_t*>(p);
  if constexpr (kRawBytes<T> == 16) {
    vst1q_u8(bytes, same_bits<uint8x16_t>(raw));
  } else if constexpr (kRawBytes<T> == 8) {
    vst1_u8(bytes, same_bits<uint8x8_t>(raw));
  } else {
    write(p, same_bits<uint32x2_t>(raw)[0]);
  }
}

// LD1 and ST1 move four registers, and can step the address on as well. See simd/group.h.
template <class T>
LANEWISE_INLINE void load_raw_four(const T* p, Raw<T> (&raw)[4]) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(p);
  const auto unpack = [&](auto all) LANEWISE_INLINE_LAMBDA {
    LANEWISE_UNROLL
    for (int k = 0; k < 4; ++k) raw[k] = same_bits<Raw<T>>(all.val[k]);
  };
  if constexpr (kRawBytes<T> == 16) {
    unpack(vld1q_u8_x4(bytes));
  } else {
    unpack(vld1_u8_x4(bytes));
  }
}
LANEWISE_INLINE void store_raw_four(Lane* p, const Vec (&v)[4]) {
  vst1q_u8_x4(reinterpret_cast<std::uint8_t*>(p),
              {same_bits<uint8x16_t>(v[0]), same_bits<uint8x16_t>(v[1]),
               same_bits<uint8x16_t>(v[2]), same_bits<uint8x16_t>(v[3])});
}

LANEWISE_INLINE Register load_register(const void* p, Index bytes) {
  return same_bits<Register>(load_bytes(p, bytes));
}
template <class T>
LANEWISE_INLINE Raw<T> load_raw(const T* p, Index count) {
  return raw_of<T>(load_bytes(p, count * kSize<T>));
}
template <class T>
LANEWISE_INLINE void store_raw(T* p, Raw<T> raw, Index count) {
  store_bytes(p, words_of(raw), count * kSize<T>);
}

// Arm cores notice a run of whole-line stores and stop allocating cache for it by themselves.
#define LANEWISE_DETECTS_STREAMS 1
template <class T>
LANEWISE_INLINE void stream_raw(T* p, Raw<T> raw) {
  store_raw(p, raw);
}
LANEWISE_INLINE void finish_streams() {}

// LD2 to LD4 and ST2 to ST4 sort interleaved components on the way to and from memory. Each row is
// an element's bits, how many a register holds, and the letter for a whole register.
#define LANEWISE_FOR_EACH_RAW(X, N) \
  X(N, 8, 8, )                      \
  X(N, 8, 16, q) X(N, 16, 4, ) X(N, 16, 8, q) X(N, 32, 2, ) X(N, 32, 4, q) X(N, 64, 2, q)
#define LANEWISE_LOAD(N, bits, count, q)                                                   \
  if constexpr (8 * sizeof(T) == bits && kLanes == count) {                                \
    const auto all = vld##N##q##_u##bits(reinterpret_cast<const std::uint##bits##_t*>(p)); \
    LANEWISE_UNROLL for (int i = 0; i < N; ++i) raw[i] = same_bits<Raw<T>>(all.val[i]);    \
  }
#define LANEWISE_STORE(N, bits, count, q)                                \
  if constexpr (8 * sizeof(T) == bits && kLanes == count) {              \
    uint##bits##x##count##x##N##_t all;                                  \
    LANEWISE_UNROLL for (int i = 0; i < N; ++i) all.val[i] =             \
        same_bits<uint##bits##x##count##_t>(raw[i]);                     \
    vst##N##q##_u##bits(reinterpret_cast<std::uint##bits##_t*>(p), all); \
  }
#define LANEWISE_INTERLEAVED_ACCESS(N)                                 \
  template <class T>                                                   \
  LANEWISE_INLINE void load_components(const T* p, Raw<T>(&raw)[N]) {  \
    LANEWISE_FOR_EACH_RAW(LANEWISE_LOAD, N)                            \
  }                                                                    \
  template <class T>                                                   \
  LANEWISE_INLINE void store_components(T* p, const Raw<T>(&raw)[N]) { \
    LANEWISE_FOR_EACH_RAW(LANEWISE_STORE, N)                           \
  }
LANEWISE_INTERLEAVED_ACCESS(2)
LANEWISE_INTERLEAVED_ACCESS(3)
LANEWISE_INTERLEAVED_ACCESS(4)
#undef LANEWISE_INTERLEAVED_ACCESS
#undef LANEWISE_STORE
#undef LANEWISE_LOAD

}  // namespace lanewise::LANEWISE_TARGET
