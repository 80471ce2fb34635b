// AVX2 with FMA and F16C.
#pragma once

#define LANEWISE_VECTOR_BYTES 32
#define LANEWISE_X86_PREFIX _mm256_
#define LANEWISE_HAS_TWO_BLOCKS 1
#include "simd/x86.h"
// After it.
#include "simd/pieces.h"

namespace lanewise::LANEWISE_TARGET {

using Mask = Vec;

LANEWISE_INLINE Mask first_lanes(Index count) {
  return from_bits(lane_numbers() < splat_int(count));
}
LANEWISE_INLINE bool any(Mask m) { return _mm256_movemask_epi8(same_bits<Register>(m)) != 0; }

#if LANEWISE_LANE_IS_FLOAT
LANEWISE_INLINE Mask either(Mask a, Mask b) { return X86_FLOAT(or, )(a, b); }
LANEWISE_INLINE Mask less(Vec a, Vec b) { return X86_FLOAT(cmp, )(a, b, _CMP_LT_OQ); }
LANEWISE_INLINE Mask less_equal(Vec a, Vec b) { return X86_FLOAT(cmp, )(a, b, _CMP_LE_OQ); }
LANEWISE_INLINE Mask is_nan(Vec v) { return X86_FLOAT(cmp, )(v, v, _CMP_UNORD_Q); }
LANEWISE_INLINE Vec select(Mask m, Vec yes, Vec no) {
  if (__builtin_constant_p(m) || __builtin_constant_p(yes) || __builtin_constant_p(no))
    return X86_FLOAT(blendv, )(no, yes, m);
  // GCC 12 would compare a mask with zero again if it has two uses.
  asm("vblendvps %3, %2, %1, %0" : "=x"(no) : "x"(no), "x"(yes), "x"(m));
  return no;
}

// The instructions return their second operand when either is NaN. A NaN in the first is put
// back by its mask, whose bits are a NaN too.
LANEWISE_INLINE Vec min(Vec a, Vec b) { return either(X86_FLOAT(min, )(a, b), is_nan(a)); }
LANEWISE_INLINE Vec max(Vec a, Vec b) { return either(X86_FLOAT(max, )(a, b), is_nan(a)); }
// One comparison finds a NaN in either of two.
#define LANEWISE_HAS_TRIPLE_EXTREMES 1
LANEWISE_INLINE Vec or_nans(Vec v, Vec a, Vec b) {
  return either(v, X86_FLOAT(cmp, )(a, b, _CMP_UNORD_Q));
}
LANEWISE_INLINE Vec min(Vec a, Vec b, Vec c) {
  return or_nans(X86_FLOAT(min, )(X86_FLOAT(min, )(a, b), c), a, b);
}
LANEWISE_INLINE Vec max(Vec a, Vec b, Vec c) {
  return or_nans(X86_FLOAT(max, )(X86_FLOAT(max, )(a, b), c), a, b);
}
#else
LANEWISE_INLINE Mask less_equal(Vec a, Vec b) { return same_bits<Mask>(a <= b); }
LANEWISE_INLINE Vec select(Mask m, Vec yes, Vec no) { return to_bits(m) < 0 ? yes : no; }
#endif

// Only 32-bit pieces can cross the middle of a register. Bytes are picked from a copy of each half.
LANEWISE_INLINE IVec make_permutation(IVec sources) {
  return pieces_of<std::conditional_t<sizeof(Lane) >= 4, std::int32_t, std::int8_t>>(sources);
}
LANEWISE_INLINE Vec permute(Vec v, IVec permutation, Vec fill) {
  const auto raw = same_bits<Register>(v), pieces = same_bits<Register>(permutation);
  Register moved;
  if constexpr (sizeof(Lane) >= 4) {
    moved = _mm256_permutevar8x32_epi32(raw, pieces);
  } else {
    moved = _mm256_blendv_epi8(_mm256_shuffle_epi8(_mm256_permute4x64_epi64(raw, 0x44), pieces),
                               _mm256_shuffle_epi8(_mm256_permute4x64_epi64(raw, 0xee), pieces),
                               _mm256_slli_epi16(pieces, 3));
  }
  return select(from_bits(permutation), fill, same_bits<Vec>(moved));
}

template <int kOfA, int kOfB>
LANEWISE_INLINE Vec join_blocks(Vec a, Vec b) {
  return same_bits<Vec>(
      _mm256_permute2f128_ps(same_bits<__m256>(a), same_bits<__m256>(b), kOfA | (2 + kOfB) << 4));
}
LANEWISE_INLINE Vec in_order(Vec v) {
  return same_bits<Vec>(_mm256_permute4x64_epi64(same_bits<Register>(v), _MM_SHUFFLE(3, 1, 2, 0)));
}
template <class T>
LANEWISE_INLINE Raw<T> load_blocks(const T* first, const T* second) {
  if constexpr (kRawBytes<T> == 32) {
    return _mm256_set_m128i(read<__m128i>(second), read<__m128i>(first));
  } else if constexpr (kRawBytes<T> == 16) {
    return Raw<T>{read<long long>(first), read<long long>(second)};
  } else {
    return _mm_setr_epi32(read<int>(first), read<int>(second), 0, 0);
  }
}
LANEWISE_INLINE IVec make_block_permutation(IVec sources) {
  return pieces_of<std::int8_t>(sources);
}
LANEWISE_INLINE Vec permute_blocks(Vec v, IVec permutation, Vec fill) {
  const auto pieces = same_bits<Register>(permutation);
  return same_bits<Vec>(_mm256_blendv_epi8(_mm256_shuffle_epi8(same_bits<Register>(v), pieces),
                                           same_bits<Register>(fill), pieces));
}

// A shuffle looks in 16 bytes, and gives zero where the index has its top bit set. Each of the rows
// here holds its difference from the one before, so that those up to an index's own add up to it.
struct ByteTable {
  Register rows[16];

  LANEWISE_INLINE explicit ByteTable(const Byte* table) {
    for (int i = 0; i < 16; ++i) {
      const __m128i before = i % 8 == 0 ? __m128i{} : read<__m128i>(table + 16 * (i - 1));
      rows[i] = _mm256_broadcastsi128_si256(read<__m128i>(table + 16 * i) ^ before);
    }
  }
  LANEWISE_INLINE Register operator()(Register indices) const {
    Register low{}, high{}, rest = indices & _mm256_set1_epi8(0x7f);
    LANEWISE_UNROLL
    for (int i = 0; i < 8; ++i, rest = _mm256_sub_epi8(rest, _mm256_set1_epi8(16))) {
      low ^= _mm256_shuffle_epi8(rows[i], rest);
      high ^= _mm256_shuffle_epi8(rows[8 + i], rest);
    }
    return _mm256_blendv_epi8(low, high, indices);
  }
};

#if LANEWISE_LANE_BITS == 32
LANEWISE_INLINE IVec to_top_halves(Raw<std::uint16_t> raw) {
  return widen(raw, std::uint16_t{}) << 16;
}
LANEWISE_INLINE Raw<std::uint16_t> top_halves(IVec v) {
  const auto raw = same_bits<Register>(same_bits<UVec>(v) >> 16);
  return _mm_packus_epi32(_mm256_castsi256_si128(raw), _mm256_extracti128_si256(raw, 1));
}
#endif

template <class T>
LANEWISE_INLINE Raw<T> narrow(IVec v) {
  const auto raw = same_bits<Register>(v & static_cast<Int>((1 << 8 * sizeof(T)) - 1));
  const __m128i low = _mm256_castsi256_si128(raw), high = _mm256_extracti128_si256(raw, 1);
  if constexpr (sizeof(Lane) == 2) return _mm_packus_epi16(low, high);
  const __m128i shorts = _mm_packus_epi32(low, high);
  return sizeof(T) == 2 ? shorts : _mm_packus_epi16(shorts, shorts);
}

// These two stay out of line, where they would otherwise be a third of all the code. Being static,
// they tell their callers which few registers they use.
static __attribute__((noinline, unused)) Register load_register(const void* address, Index bytes) {
  const Byte* p = static_cast<const Byte*>(address);
  if (bytes <= 16) return _mm256_zextsi128_si256(same_bits<__m128i>(load_bytes(p, bytes)));
  return _mm256_set_m128i(same_bits<__m128i>(load_bytes(p + 16, bytes - 16)), read<__m128i>(p));
}
// In pieces, because AMD cores before Zen 4 run the masked store as a long microcode routine.
static __attribute__((noinline, unused)) void store_register(void* address, Register raw,
                                                             Index bytes) {
  Byte* p = static_cast<Byte*>(address);
  __m128i rest = _mm256_castsi256_si128(raw);
  if (bytes > 16) {
    write(p, rest);
    rest = _mm256_extracti128_si256(raw, 1);
    p += 16;
    bytes -= 16;
  }
  store_bytes(p, same_bits<Words>(rest), bytes);
}

template <class T>
LANEWISE_INLINE Raw<T> load_raw(const T* p, Index count) {
  if constexpr (sizeof(T) == sizeof(Lane) && sizeof(T) >= 4) {
    // AMD's manual allows the lanes that are masked off to fault, and under qemu they do. So a load
    // that might reach into another page goes in pieces.
    constexpr std::uintptr_t kPage = 4096;
    if (__builtin_expect(
            count > 0 && reinterpret_cast<std::uintptr_t>(p) % kPage <= kPage - sizeof(Vec), 1)) {
      return _mm256_maskload_epi32(reinterpret_cast<const int*>(p),
                                   same_bits<Register>(first_lanes(count)));
    }
  }
  if constexpr (sizeof(T) == sizeof(Lane)) {
    return load_register(p, count * kSize<T>);
  } else {
    return _mm256_castsi256_si128(load_register(p, count * kSize<T>));
  }
}

template <class T>
LANEWISE_INLINE void store_raw(T* p, Raw<T> raw, Index count) {
  if constexpr (sizeof(T) == sizeof(Lane)) {
    store_register(p, raw, count * kSize<T>);
  } else {
    store_register(p, _mm256_castsi128_si256(raw), count * kSize<T>);
  }
}

}  // namespace lanewise::LANEWISE_TARGET
