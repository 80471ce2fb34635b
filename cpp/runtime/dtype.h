// What a DType says. Kernels may not include this, for the reason in common/types.h.
#pragma once

#include "common/types.h"

namespace lanewise {

inline int bits_of(DType type) { return static_cast<int>(type); }
inline Index size_of(DType type) { return bits_of(type) & bits_of(DType::kSizeBits); }
inline bool is_swapped(DType type) { return bits_of(type) & bits_of(DType::kSwapped); }
inline DType swapped(DType type) { return DType{bits_of(type) ^ bits_of(DType::kSwapped)}; }
inline DType unswapped(DType type) { return is_swapped(type) ? swapped(type) : type; }
inline bool is_float(DType type) { return unswapped(type) >= DType::kFloat16; }

// Calls body(T{}) with the unsigned T of `size` bytes.
template <class Body>
auto with_unsigned(Index size, Body body) {
  if (size == 1) return body(std::uint8_t{});
  if (size == 2) return body(std::uint16_t{});
  if (size == 4) return body(std::uint32_t{});
  return body(std::uint64_t{});
}

// Calls body(T{}) with the T of a type that lanes can have.
template <class Body>
auto with_lane(DType lane, Body body) {
  if (lane == DType::kFloat32) return body(float{});
  if (lane == DType::kFloat64) return body(double{});
  if (lane == DType::kInt64) return body(std::int64_t{});
  if (lane == DType::kInt32) return body(std::int32_t{});
  if (lane == DType::kInt16) return body(std::int16_t{});
  if (lane == DType::kUInt16) return body(std::uint16_t{});
  return lane == DType::kInt8 ? body(std::int8_t{}) : body(std::uint8_t{});
}

template <class Body>
auto with_float(DType lane, Body body) {
  return lane == DType::kFloat32 ? body(float{}) : body(double{});
}

}  // namespace lanewise
