// The vector layer: one instruction set's primitives, and what is built from them.
//
// Everything above it is compiled once for each instruction set and type of lane. The build defines
// LANEWISE_LANE, with its _BITS and _IS_FLOAT; LANEWISE_TARGET, the namespace for that pair; and
// LANEWISE_TARGET_HEADER, which supplies the vectors of simd/lanes.h and:
//
//   Mask                      a condition for each lane
//   less_equal, any, first_lanes, select
//   load_raw, store_raw       a vector's worth of any type, at any address. With a count,
//                             they touch no other elements, and the rest load as zero
//   stream_raw, finish_streams  stores that bypass the cache. A whole line must be aligned to
//                             one, and anything less to 16 bytes
//   widen, narrow             between narrower integers and lanes, keeping the low bits
//   make_permutation, permute  lanes in an order that is known at run time; a source of -1 fills
//   load_raw_four, store_raw_four  if LANEWISE_HAS_GROUP_ACCESS: see simd/group.h
//   load_raw_masked, between  if LANEWISE_HAS_MASKED_LOAD: see simd/edge.h
//
// A block is the lanes that a shuffle mixes cheaply. It is a whole vector, or half of one if
// LANEWISE_HAS_TWO_BLOCKS, and then the header has:
//   join_blocks               a block of one vector, and then a block of another
//   in_order                  sorts what comes of unzipping each block of two vectors by itself
//   load_blocks               each block from an address of its own
//   make_block_permutation, permute_blocks  with each source counted from the start of its block
//
// For floats:
//   fma, sqrt, less, is_nan, either, widen_halves, narrow_halves
//   top_halves, to_top_halves  from and to the upper 16 bits of 32-bit lanes
//   low_bytes                 of four vectors of 32-bit lanes, unless LANEWISE_IS_MINIMAL
//   min_pairs, max_pairs      of neighbouring lanes, if LANEWISE_HAS_PAIRWISE_EXTREMES
//   times_power_of_two        if LANEWISE_HAS_SCALING
//   kHasExactFma              whether fma rounds only once
//   min, max                  NaN wins. The value that a loop carries goes second
//                             Also of three, if LANEWISE_HAS_TRIPLE_EXTREMES
//   at_least, at_most         the same, and cheaper, for a bound that is not NaN
//
// For integers, unless LANEWISE_IS_MINIMAL:
//   fraction_of               a * b / 2^15 in 16-bit lanes, rounded
//   add_twos, add_fours       a total, plus the integers that lie in each lane
//   add_squares_of_fours      a total, plus squares: four to each lane, though not always its own
//   ByteTable                 looks bytes up in a table of 256
//   load_register             the first bytes of a register
//
// Code in this namespace calls no standard-library templates, for the reason in common/types.h.
#pragma once

#include "common/types.h"

// Forced inlining would make an instrumented build several times as long.
#ifdef LANEWISE_SANITIZE
#define LANEWISE_INLINE_LAMBDA
#else
#define LANEWISE_INLINE_LAMBDA __attribute__((always_inline))
#endif
#define LANEWISE_INLINE inline LANEWISE_INLINE_LAMBDA
// Arrays of vectors stay in registers only if every loop over them is unrolled early.
#define LANEWISE_UNROLL _Pragma("GCC unroll 32")
#define LANEWISE_PASTE(a, b, c) a##b##c
#define LANEWISE_JOIN(a, b, c) LANEWISE_PASTE(a, b, c)

#include LANEWISE_TARGET_HEADER

namespace lanewise::LANEWISE_TARGET {

#if LANEWISE_LANE_IS_FLOAT
inline constexpr Int kSignBit = std::numeric_limits<Int>::min();
inline constexpr int kMantissaBits = std::numeric_limits<Lane>::digits - 1;
inline constexpr Int kExponentBias = std::numeric_limits<Lane>::max_exponent - 1;
// Adding this rounds a smaller number to an integer, and leaves that in the low bits.
inline constexpr Lane kRounder = Int{3} << (kMantissaBits - 1);

LANEWISE_INLINE Vec abs(Vec v) { return from_bits(to_bits(v) & ~kSignBit); }

#ifndef LANEWISE_HAS_NEAREST_INT
// For magnitudes under 2^22. Ties go to even, and NaN gives zero.
LANEWISE_INLINE IVec nearest_int(Vec v) {
  return (to_bits(v + kRounder) - to_bits(splat(kRounder))) & ~same_bits<IVec>(v != v);
}
#endif

// `v`, negated where `sign` is negative.
LANEWISE_INLINE Vec times_sign(Vec v, Vec sign) {
  return from_bits(to_bits(v) ^ (to_bits(sign) & kSignBit));
}

// Exactly what rounding took from a * b, to leave `product`. Only for 32-bit lanes.
LANEWISE_INLINE Vec product_error(Vec a, Vec b, Vec product) {
  if constexpr (kHasExactFma) return fma(a, b, -product);
  for (int i = 0; i < kLanes; ++i) {
    product[i] = static_cast<Lane>(static_cast<double>(a[i]) * b[i] - product[i]);
  }
  return product;
}

LANEWISE_INLINE Mask or_nan(Mask m, Vec v) { return either(m, is_nan(v)); }
#else
LANEWISE_INLINE Vec fma(Vec a, Vec b, Vec c) { return a * b + c; }
LANEWISE_INLINE Vec min(Vec a, Vec b) { return a < b ? a : b; }
LANEWISE_INLINE Vec max(Vec a, Vec b) { return a > b ? a : b; }
LANEWISE_INLINE Vec at_least(Vec v, Vec low) { return max(v, low); }
LANEWISE_INLINE Vec at_most(Vec v, Vec high) { return min(v, high); }
LANEWISE_INLINE Mask or_nan(Mask m, Vec) { return m; }
#endif

// Whether letting NaN win makes min and max cost three instructions.
#ifdef LANEWISE_HAS_TRIPLE_EXTREMES
inline constexpr bool kExtremesAreDear = true;
#else
inline constexpr bool kExtremesAreDear = false;
LANEWISE_INLINE Vec min(Vec a, Vec b, Vec c) { return min(a, min(b, c)); }
LANEWISE_INLINE Vec max(Vec a, Vec b, Vec c) { return max(a, max(b, c)); }
#endif

#ifdef LANEWISE_HAS_TWO_BLOCKS
inline constexpr int kBlock = kLanes / 2;
#else
inline constexpr int kBlock = kLanes;
LANEWISE_INLINE Vec in_order(Vec v) { return v; }
template <class T>
LANEWISE_INLINE Raw<T> load_blocks(const T* first, const T*) {
  return load_raw(first);
}
LANEWISE_INLINE IVec make_block_permutation(IVec sources) { return make_permutation(sources); }
LANEWISE_INLINE Vec permute_blocks(Vec v, IVec permutation, Vec fill) {
  return permute(v, permutation, fill);
}
#endif

LANEWISE_INLINE Index lesser(Index a, Index b) { return b < a ? b : a; }
LANEWISE_INLINE Index greater(Index a, Index b) { return b > a ? b : a; }

template <class T>
LANEWISE_INLINE const T* as(const Byte* p) {
  return reinterpret_cast<const T*>(p);
}
template <class T>
LANEWISE_INLINE T* as(Byte* p) {
  return reinterpret_cast<T*>(p);
}

LANEWISE_INLINE IVec min_int(IVec a, IVec b) { return a < b ? a : b; }
LANEWISE_INLINE IVec max_int(IVec a, IVec b) { return a > b ? a : b; }
LANEWISE_INLINE Vec clamp(Vec v, Vec low, Vec high) { return at_most(at_least(v, low), high); }

// How much of a vector is in use. Code that takes either serves a loop's body and its tail, so
// both get the same arithmetic.
struct All {};
struct First {
  Index count;
};

LANEWISE_INLINE Mask in_use(All) { return first_lanes(kLanes); }
LANEWISE_INLINE Mask in_use(First lanes) { return first_lanes(lanes.count); }

// Calls body(i, lanes) for each vector of `count` elements.
template <Index kWidth = kLanes, class Body>
LANEWISE_INLINE void for_each_vector(Index count, Body body) {
  Index i = 0;
  for (; i + kWidth <= count; i += kWidth) body(i, All{});
  if (i < count) body(i, First{count - i});
}

// Starts to fetch the `kBytes` that lie `ahead` of `p`. It never faults, so they need not exist.
template <Index kBytes>
LANEWISE_INLINE void prefetch(const void* p, Index ahead) {
  const auto address = reinterpret_cast<std::uintptr_t>(p) + static_cast<std::uintptr_t>(ahead);
  LANEWISE_UNROLL
  for (Index i = 0; i < kBytes; i += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(address + i));
  }
}

// A few vectors that travel together, in registers.
template <int N>
struct Vecs {
  Vec at[N];
};

}  // namespace lanewise::LANEWISE_TARGET
