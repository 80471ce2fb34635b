// The vector layer: one instruction set's primitives, and what is built from them.
//
// The build defines LANEWISE_TARGET, the namespace of everything compiled for that set, and
// LANEWISE_TARGET_HEADER, which supplies:
//
//   kLanes, Vec, IVec, Mask   float and int32 vectors with C++ operators; a condition per lane
//   splat, fma, sqrt
//   kHasExactFma              whether fma rounds only once
//   load, store               a whole vector of float or Half, at any address
//   load_first, store_first   0 to kLanes elements, touching no others; the rest load as zero
//   stream, finish_streams    stores to a vector-aligned address that bypass the cache
//   min, max                  NaN wins. The value that a loop carries goes second
//   at_least, at_most         the same, and cheaper, for a bound that is not NaN
//   less, less_equal, is_nan, either, any, first_lanes, select
//   load_masked, between      or else make_permutation and permute: see simd/edge.h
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
#define LANEWISE_UNROLL _Pragma("GCC unroll 16")

#include LANEWISE_TARGET_HEADER

namespace lanewise::LANEWISE_TARGET {

inline constexpr float kInfinity = __builtin_inff();
inline constexpr std::int32_t kSignBit = INT32_MIN;

// Exactly what rounding took from a * b, to leave `product`.
LANEWISE_INLINE Vec product_error(Vec a, Vec b, Vec product) {
  if constexpr (kHasExactFma) return fma(a, b, -product);
  for (int i = 0; i < kLanes; ++i) {
    product[i] = static_cast<float>(static_cast<double>(a[i]) * b[i] - product[i]);
  }
  return product;
}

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

LANEWISE_INLINE IVec to_bits(Vec v) { return reinterpret_cast<IVec>(v); }
LANEWISE_INLINE Vec from_bits(IVec v) { return reinterpret_cast<Vec>(v); }
LANEWISE_INLINE IVec splat_int(Index value) { return IVec{} + static_cast<std::int32_t>(value); }
LANEWISE_INLINE IVec min(IVec a, IVec b) { return a < b ? a : b; }
LANEWISE_INLINE Vec abs(Vec v) { return from_bits(to_bits(v) & ~kSignBit); }
LANEWISE_INLINE Vec clamp(Vec v, Vec low, Vec high) { return at_most(at_least(v, low), high); }

// `v`, negated where `sign` is negative.
LANEWISE_INLINE Vec times_sign(Vec v, Vec sign) {
  return from_bits(to_bits(v) ^ (to_bits(sign) & kSignBit));
}

LANEWISE_INLINE IVec lane_numbers() {
  IVec numbers{};
  LANEWISE_UNROLL
  for (int i = 0; i < kLanes; ++i) numbers[i] = i;
  return numbers;
}

// How much of a vector is in use. Code that takes either serves a loop's body and its tail, so
// both get the same arithmetic.
struct All {};
struct First {
  Index count;
};

LANEWISE_INLINE Mask in_use(All) { return first_lanes(kLanes); }
LANEWISE_INLINE Mask in_use(First lanes) { return first_lanes(lanes.count); }

template <class T>
LANEWISE_INLINE Vec load(const T* p, All) {
  return load(p);
}
template <class T>
LANEWISE_INLINE Vec load(const T* p, First lanes) {
  return load_first(p, lanes.count);
}
template <class T>
LANEWISE_INLINE void store(T* p, Vec v, All) {
  store(p, v);
}
template <class T>
LANEWISE_INLINE void store(T* p, Vec v, First lanes) {
  store_first(p, v, lanes.count);
}

// Calls body(i, lanes) for each vector of `count` elements.
template <class Body>
LANEWISE_INLINE void for_each_vector(Index count, Body body) {
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, All{});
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
