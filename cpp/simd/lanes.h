// The vectors of one lane type. An instruction set's header includes this, once it has defined
// LANEWISE_VECTOR_BYTES, and LANEWISE_NARROWEST_BYTES for the least that a register can hold.
#pragma once

#include <limits>
#include <utility>

#include "common/types.h"

namespace lanewise::LANEWISE_TARGET {

using Lane = LANEWISE_LANE;
using Int = LANEWISE_JOIN(std::int, LANEWISE_LANE_BITS, _t);
using UInt = LANEWISE_JOIN(std::uint, LANEWISE_LANE_BITS, _t);

inline constexpr bool kIsFloat = LANEWISE_LANE_IS_FLOAT;
inline constexpr int kLanes = LANEWISE_VECTOR_BYTES / sizeof(Lane);
inline constexpr Lane kHighest =
    kIsFloat ? std::numeric_limits<Lane>::infinity() : std::numeric_limits<Lane>::max();
inline constexpr Lane kLowest = kIsFloat ? -kHighest : std::numeric_limits<Lane>::min();

template <class T, std::size_t kBytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kBytes)));
};

// As many elements of T as there are lanes.
template <class T>
using Elements = typename VectorOf<T, kLanes * sizeof(T)>::Type;
using Vec = Elements<Lane>;
using IVec = Elements<Int>;
using UVec = Elements<UInt>;

// Their bits, as they lie in memory, at the start of a register.
template <class T>
inline constexpr std::size_t kRawBytes = kLanes * sizeof(T);
template <class T>
using Raw =
    typename VectorOf<long long, (kRawBytes<T> < LANEWISE_NARROWEST_BYTES ? LANEWISE_NARROWEST_BYTES
                                                                          : kRawBytes<T>)>::Type;
using Register = Raw<Lane>;

template <class To, class From>
LANEWISE_INLINE To same_bits(From from) {
  return reinterpret_cast<To>(from);
}

LANEWISE_INLINE IVec to_bits(Vec v) { return same_bits<IVec>(v); }
LANEWISE_INLINE Vec from_bits(IVec v) { return same_bits<Vec>(v); }
// Adding zero would lose the sign of -0.
LANEWISE_INLINE Vec splat(Lane value) { return value - Vec{}; }
LANEWISE_INLINE IVec splat_int(Index value) { return IVec{} + static_cast<Int>(value); }

template <int... lane>
LANEWISE_INLINE IVec lane_numbers(std::integer_sequence<int, lane...>) {
  return IVec{lane...};
}
LANEWISE_INLINE IVec lane_numbers() {
  return lane_numbers(std::make_integer_sequence<int, kLanes>{});
}

// For an instruction that moves pieces of lanes: the pieces to take for the lanes in `sources`.
// Those of a negative source are negative.
template <class Piece>
LANEWISE_INLINE IVec pieces_of(IVec sources) {
  constexpr int kPieces = sizeof(Lane) / sizeof(Piece);
  UInt each = 0, numbers = 0;
  for (int i = 0; i < kPieces; ++i) {
    each |= UInt{1} << 8 * sizeof(Piece) * i;
    numbers |= static_cast<UInt>(i) << 8 * sizeof(Piece) * i;
  }
  return sources < 0 ? sources
                     : sources * static_cast<Int>(kPieces * each) + static_cast<Int>(numbers);
}

}  // namespace lanewise::LANEWISE_TARGET
