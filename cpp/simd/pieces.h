// Moves part of a 16-byte register, for instruction sets without quick masked loads and stores.
#pragma once

#include <cstring>

#include "simd/lanes.h"

namespace lanewise::LANEWISE_TARGET {

using Words = std::uint64_t __attribute__((vector_size(16)));

template <class T>
LANEWISE_INLINE T read(const void* p) {
  T value;
  std::memcpy(&value, p, sizeof value);
  return value;
}

template <class T>
LANEWISE_INLINE void write(void* p, T value) {
  std::memcpy(p, &value, sizeof value);
}

// The first `bytes` at `address`, at most 16. The rest is zero.
LANEWISE_INLINE Words load_bytes(const void* address, Index bytes) {
  const Byte* p = static_cast<const Byte*>(address);
  if (bytes & 16) return read<Words>(p);
  std::uint64_t rest = 0;
  if (bytes & 1) rest = read<std::uint8_t>(p + (bytes & 14));
  if (bytes & 2) rest = rest << 16 | read<std::uint16_t>(p + (bytes & 12));
  if (bytes & 4) rest = rest << 32 | read<std::uint32_t>(p + (bytes & 8));
  return bytes & 8 ? Words{read<std::uint64_t>(p), rest} : Words{rest, 0};
}

LANEWISE_INLINE void store_bytes(void* address, Words words, Index bytes) {
  Byte* p = static_cast<Byte*>(address);
  if (bytes & 16) return write(p, words);
  std::uint64_t rest = words[0];
  if (bytes & 8) {
    write(p, rest);
    rest = words[1];
  }
  if (bytes & 4) {
    write(p + (bytes & 8), static_cast<std::uint32_t>(rest));
    rest >>= 32;
  }
  if (bytes & 2) {
    write(p + (bytes & 12), static_cast<std::uint16_t>(rest));
    rest >>= 16;
  }
  if (bytes & 1) write(p + (bytes & 14), static_cast<std::uint8_t>(rest));
}

// The conversions between a register of 8 or 16 bytes and Words.
template <class T>
LANEWISE_INLINE Raw<T> raw_of(Words words) {
  if constexpr (sizeof(Raw<T>) == sizeof words) {
    return same_bits<Raw<T>>(words);
  } else {
    return Raw<T>{static_cast<long long>(words[0])};
  }
}
template <class R>
LANEWISE_INLINE Words words_of(R raw) {
  if constexpr (sizeof raw == sizeof(Words)) {
    return same_bits<Words>(raw);
  } else {
    return Words{static_cast<std::uint64_t>(raw[0]), 0};
  }
}

}  // namespace lanewise::LANEWISE_TARGET
