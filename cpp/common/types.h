// Types that every layer shares. Files built for newer instruction sets include this one, so it
// defines no functions: the linker could keep their copy and hand it to an older CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace lanewise {

using Index = std::ptrdiff_t;  // Every count, offset and stride. Strides are in bytes.
using Byte = std::byte;

inline constexpr Index kCacheLine = 64;

// IEEE binary16, and the top half of a float. They are storage types: arithmetic happens in float.
struct Half {
  std::uint16_t bits;
};
struct BFloat {
  std::uint16_t bits;
};
// NumPy takes any byte but zero for true, and Pillow gives it 255.
struct Bool {
  std::uint8_t byte;
};

// An element type: its size in bytes, its kind, and perhaps kSwapped.
enum class DType {
  kSizeBits = 0xf,
  kSwapped = 0x100,  // Its bytes are in the other order. No kernel but a swap reads such a type.
  kBool = 0x01,
  kInt8 = 0x11,
  kInt16 = 0x12,
  kInt32 = 0x14,
  kInt64 = 0x18,
  kUInt8 = 0x21,
  kUInt16 = 0x22,
  kUInt32 = 0x24,
  kUInt64 = 0x28,
  kFloat16 = 0x42,
  kFloat32 = 0x44,
  kFloat64 = 0x48,
  kBFloat16 = 0x52,
};

template <class T>
inline constexpr DType kDType = DType{(std::is_floating_point_v<T> ? 0x40
                                       : std::is_signed_v<T>       ? 0x10
                                                                   : 0x20) +
                                      sizeof(T)};
template <>
inline constexpr DType kDType<Half> = DType::kFloat16;
template <>
inline constexpr DType kDType<BFloat> = DType::kBFloat16;
template <>
inline constexpr DType kDType<Bool> = DType::kBool;

template <class T>
inline constexpr DType kSwappedDType =
    DType{static_cast<int>(kDType<T>) | static_cast<int>(DType::kSwapped)};

// Calls body(T{}) for every element type. Each body makes a function of its own, so this is safe.
template <class Body>
void for_each_type(Body body) {
  [&](auto... element) { (body(element), ...); }(
      Bool{}, std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{}, std::uint8_t{},
      std::uint16_t{}, std::uint32_t{}, std::uint64_t{}, Half{}, BFloat{}, float{}, double{});
}

// A loop that reads one array and writes another.
struct StridedLoop {
  Index extent, x_stride, y_stride;
};

template <class T>
inline constexpr Index kSize = sizeof(T);

}  // namespace lanewise
