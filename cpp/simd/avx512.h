// AVX-512 F, BW, DQ and VL: Skylake servers, Zen 4 and their successors.
#pragma once

#define LANEWISE_VECTOR_BYTES 64
#define LANEWISE_X86_PREFIX _mm512_
#define LANEWISE_HAS_MASKED_LOAD 1
#include "simd/x86.h"

namespace lanewise::LANEWISE_TARGET {

using Mask =
    std::conditional_t<kLanes == 64, __mmask64,
                       std::conditional_t<kLanes == 32, __mmask32,
                                          std::conditional_t<kLanes == 16, __mmask16, __mmask8>>>;

LANEWISE_INLINE __mmask64 low_bits(Index count) {
  return _bzhi_u64(~0ull, static_cast<unsigned>(count));
}
LANEWISE_INLINE Mask first_lanes(Index count) { return static_cast<Mask>(low_bits(count)); }
LANEWISE_INLINE Mask between(Index begin, Index end) {
  return static_cast<Mask>(first_lanes(end) & ~first_lanes(begin));
}
LANEWISE_INLINE bool any(Mask m) { return m != 0; }

#if LANEWISE_LANE_IS_FLOAT
LANEWISE_INLINE Mask either(Mask a, Mask b) {
  return kLanes == 16 ? _kor_mask16(a, b) : _kor_mask8(a, b);
}
LANEWISE_INLINE Mask less(Vec a, Vec b) { return X86_FLOAT(cmp, _mask)(a, b, _CMP_LT_OQ); }
LANEWISE_INLINE Mask less_equal(Vec a, Vec b) { return X86_FLOAT(cmp, _mask)(a, b, _CMP_LE_OQ); }
LANEWISE_INLINE Mask is_nan(Vec v) { return X86_FLOAT(cmp, _mask)(v, v, _CMP_UNORD_Q); }
LANEWISE_INLINE Vec select(Mask m, Vec yes, Vec no) { return X86_FLOAT(mask_blend, )(m, no, yes); }

// The instructions return their second operand when either is NaN, so lanes where the first is
// NaN are masked off and keep it.
LANEWISE_INLINE Mask is_number(Vec v) { return X86_FLOAT(cmp, _mask)(v, v, _CMP_ORD_Q); }
LANEWISE_INLINE Vec min(Vec a, Vec b) { return X86_FLOAT(mask_min, )(a, is_number(a), a, b); }
LANEWISE_INLINE Vec max(Vec a, Vec b) { return X86_FLOAT(mask_max, )(a, is_number(a), a, b); }

#define LANEWISE_HAS_SCALING 1
LANEWISE_INLINE Vec times_power_of_two(Vec v, Vec exponent) {
  return X86_FLOAT(maskz_scalef, )(static_cast<Mask>(-1), v, exponent);
}

#if LANEWISE_LANE_BITS == 32
#define LANEWISE_HAS_ROUNDED_TOP 1
LANEWISE_INLINE IVec rounded_top(Vec v) {
  const auto bits = same_bits<Register>(v);
  const Register nan = _mm512_set1_epi32(0x7fc00000);
  const Register low = _mm512_mask_add_epi32(nan, is_number(v), bits, _mm512_set1_epi32(0x7fff));
  const Mask is_odd = _mm512_test_epi32_mask(bits, _mm512_set1_epi32(0x10000));
  return same_bits<IVec>(_mm512_mask_add_epi32(low, is_odd, low, _mm512_set1_epi32(1)));
}

// Zen 4 and Sapphire Rapids round two vectors in one instruction. It flushes subnormal numbers and
// keeps other bits of a NaN, so those go the long way. The build does not assume the instruction,
// and so has no intrinsic for it.
#define LANEWISE_HAS_BFLOAT_SHORTCUT 1
LANEWISE_INLINE bool try_store_bfloats(BFloat* p, const Vec (&v)[4]) {
  const auto unusual = [&](int i) LANEWISE_INLINE_LAMBDA {
    constexpr int kNanOrSubnormal = 0x01 | 0x80 | 0x20;
    return either(_mm512_fpclass_ps_mask(v[i], kNanOrSubnormal),
                  _mm512_fpclass_ps_mask(v[i + 1], kNanOrSubnormal));
  };
  if (!__builtin_cpu_supports("avx512bf16") || !_kortestz_mask16_u8(unusual(0), unusual(2)))
    return false;
  LANEWISE_UNROLL
  for (int i = 0; i < 4; i += 2) {
    Register rounded;
    // Volatile, or it could be moved ahead of the test.
    asm volatile("vcvtne2ps2bf16 %1, %2, %0" : "=v"(rounded) : "v"(v[i]), "v"(v[i + 1]));
    _mm512_storeu_si512(p + i * kLanes, rounded);
  }
  return true;
}

#define LANEWISE_HAS_NEAREST_INT 1
LANEWISE_INLINE IVec nearest_int(Vec v) {
  return same_bits<IVec>(_mm512_maskz_cvtps_epi32(is_number(v), v));
}
#endif
#else
LANEWISE_INLINE Mask less_equal(Vec a, Vec b) {
  const auto x = same_bits<Register>(a), y = same_bits<Register>(b);
  return std::is_signed_v<Lane> ? X86_INT(cmple_epi, _mask)(x, y) : X86_INT(cmple_epu, _mask)(x, y);
}
LANEWISE_INLINE Vec select(Mask m, Vec yes, Vec no) {
  return same_bits<Vec>(
      X86_INT(mask_blend_epi, )(m, same_bits<Register>(no), same_bits<Register>(yes)));
}
#endif

// Bytes cannot cross the quarters of a register without VBMI, so they travel as the two halves of
// words. `look_up_word` gives, for each word of its argument, the word that its low byte lies in.
template <class LookUpWord>
LANEWISE_INLINE Register look_up_bytes(Register indices, LookUpWord look_up_word) {
  constexpr __mmask64 kOddBytes = 0xaaaaaaaaaaaaaaaa;
  const Register own_word = _mm512_set4_epi32(0x0e0e0c0c, 0x0a0a0808, 0x06060404, 0x02020000);
  const Register halves = own_word | (indices & _mm512_set1_epi8(1));
  const Register even = _mm512_shuffle_epi8(look_up_word(indices), halves);
  return _mm512_mask_shuffle_epi8(even, kOddBytes, look_up_word(_mm512_srli_epi16(indices, 8)),
                                  halves);
}

LANEWISE_INLINE IVec make_permutation(IVec sources) { return sources; }
LANEWISE_INLINE Vec permute(Vec v, IVec permutation, Vec fill) {
  const auto raw = same_bits<Register>(v), sources = same_bits<Register>(permutation);
  const Mask is_real = X86_INT(cmpge_epi, _mask)(sources, Register{});
#if LANEWISE_LANE_BITS == 8
  const auto word_of = [&](Register i) LANEWISE_INLINE_LAMBDA {
    return _mm512_permutexvar_epi16(_mm512_srli_epi16(i, 1), raw);
  };
  return select(is_real, same_bits<Vec>(look_up_bytes(sources, word_of)), fill);
#else
  return same_bits<Vec>(
      X86_INT(mask_permutexvar_epi, )(same_bits<Register>(fill), is_real, sources, raw));
#endif
}

struct ByteTable {
  Register quarters[4];

  LANEWISE_INLINE explicit ByteTable(const Byte* table) {
    __builtin_memcpy(quarters, table, sizeof quarters);
  }
  LANEWISE_INLINE Register operator()(Register indices) const {
    return look_up_bytes(indices, [&](Register i) LANEWISE_INLINE_LAMBDA {
      const Register word = _mm512_srli_epi16(i, 1);
      return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(i, _mm512_set1_epi16(0x80)),
                                     _mm512_permutex2var_epi16(quarters[0], word, quarters[1]),
                                     _mm512_permutex2var_epi16(quarters[2], word, quarters[3]));
    });
  }
};

#if LANEWISE_LANE_BITS == 32
LANEWISE_INLINE IVec to_top_halves(Raw<std::uint16_t> raw) {
  const auto each_twice = same_bits<Register>(lane_numbers() * 0x10001);
  return same_bits<IVec>(
      _mm512_maskz_permutexvar_epi16(0xaaaaaaaa, each_twice, _mm512_castsi256_si512(raw)));
}
LANEWISE_INLINE Raw<std::uint16_t> top_halves(IVec v) {
  const IVec odd_words = lane_numbers() * 0x40004 + 0x30001;
  return _mm512_castsi512_si256(
      _mm512_permutexvar_epi16(same_bits<Register>(odd_words), same_bits<Register>(v)));
}
#endif

template <class T>
LANEWISE_INLINE Raw<T> narrow(IVec v) {
  if constexpr (sizeof(T) == 2) {
    return _mm512_cvtepi32_epi16(same_bits<Register>(v));
  } else if constexpr (sizeof(Lane) == 2 * sizeof(T)) {
    return _mm512_cvtepi16_epi8(same_bits<Register>(v));
  } else {
    return _mm512_cvtepi32_epi8(same_bits<Register>(v));
  }
}

// Each row is an element's size, a register's, and the two parts of their intrinsics' names.
#define LANEWISE_FOR_EACH_RAW(X) \
  X(1, 16, _mm, epi8)            \
  X(1, 32, _mm256, epi8)         \
  X(1, 64, _mm512, epi8)         \
  X(2, 32, _mm256, epi16)        \
  X(2, 64, _mm512, epi16) X(4, 32, _mm256, epi32) X(4, 64, _mm512, epi32) X(8, 64, _mm512, epi64)

template <class T>
LANEWISE_INLINE Raw<T> load_raw_masked(const T* p, Mask m, Raw<T> fill) {
#define LANEWISE_LOAD(size, bytes, prefix, suffix)          \
  if constexpr (sizeof(T) == size && kRawBytes<T> == bytes) \
    return prefix##_mask_loadu_##suffix(fill, m, p);
  LANEWISE_FOR_EACH_RAW(LANEWISE_LOAD)
#undef LANEWISE_LOAD
}

template <class T>
LANEWISE_INLINE Raw<T> load_raw(const T* p, Index count) {
  return load_raw_masked(p, first_lanes(count), Raw<T>{});
}

template <class T>
LANEWISE_INLINE void store_raw(T* p, Raw<T> raw, Index count) {
#define LANEWISE_STORE(size, bytes, prefix, suffix)         \
  if constexpr (sizeof(T) == size && kRawBytes<T> == bytes) \
    prefix##_mask_storeu_##suffix(p, first_lanes(count), raw);
  LANEWISE_FOR_EACH_RAW(LANEWISE_STORE)
#undef LANEWISE_STORE
}

LANEWISE_INLINE Register load_register(const void* p, Index bytes) {
  return _mm512_maskz_loadu_epi8(low_bits(bytes), p);
}

}  // namespace lanewise::LANEWISE_TARGET
