// What keeps loops short on narrow vectors: chiefly groups of four, which NEON moves at once.
#pragma once

#include "simd/memory.h"

namespace lanewise::LANEWISE_TARGET {

// Whether kernels add loops for their commonest arguments. A loop's own instructions weigh most on
// narrow vectors and in-order cores, and the x86 wheel has no room for more code.
#ifdef LANEWISE_SPECIALIZES
inline constexpr bool kSpecializes = true;
#else
inline constexpr bool kSpecializes = false;
#endif

// Without masks, a whole vector that overlaps its neighbour is far cheaper than a part of one.
#ifdef LANEWISE_HAS_MASKED_LOAD
inline constexpr bool kHasCheapParts = true;
#else
inline constexpr bool kHasCheapParts = false;
#endif

#ifdef LANEWISE_HAS_GROUP_ACCESS
inline constexpr bool kHasGroupAccess = true;
#else
inline constexpr bool kHasGroupAccess = false;
#endif

// The four vectors at an address. Read them before storing over them: where there is no instruction
// for all four, each is loaded only when it is asked for, which saves registers.
template <class T>
class Group {
 public:
  LANEWISE_INLINE explicit Group(const T* p) : p_(p) {
#ifdef LANEWISE_HAS_GROUP_ACCESS
    if constexpr (kIsLoaded) load_raw_four(p, raw_);
#endif
  }

  LANEWISE_INLINE Vec operator[](int k) const {
    return kIsLoaded ? decode<T>(raw_[k]) : load(p_ + k * kLanes);
  }

 private:
  static constexpr bool kIsLoaded = kHasGroupAccess && kRawBytes<T> == sizeof(Raw<T>);

  const T* p_;
  Raw<T> raw_[4];
};

template <class T>
LANEWISE_INLINE void store_group(T* p, const Vec (&v)[4]) {
#ifdef LANEWISE_HAS_GROUP_ACCESS
  if constexpr (std::is_same_v<T, Lane>) return store_raw_four(p, v);
#endif
  store_four(p, v);
}

// `p`, with its origin hidden. GCC would otherwise keep a register for each constant offset from a
// pointer that a loop steps, and spill them.
template <class T>
LANEWISE_INLINE const T* opaque(const T* p) {
  asm("" : "+r"(p));
  return p;
}

// Calls body(i) for each whole `kWidth` of p[i] to p[count - 1], and gives the start of the rest.
template <Index kWidth, class T, class Body>
LANEWISE_INLINE Index for_each_group(const T* p, Index i, Index count, Body body) {
  static_assert((kWidth & (kWidth - 1)) == 0);
  if constexpr (kHasGroupAccess) {
    // A group's access steps its own address, so testing that saves a counter.
    const Index rest = i + ((count - i) & -kWidth);
    for (const T* end = opaque(p + rest); p + i != end; i += kWidth) body(i);
    return rest;
  } else {
    for (; i + kWidth <= count; i += kWidth) body(i);
    return i;
  }
}

}  // namespace lanewise::LANEWISE_TARGET
