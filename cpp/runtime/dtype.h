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

}  // namespace lanewise
