// The table of the kernels that are built: for each job and type of lane, the types that they read
// from memory themselves. Any other type is converted to the lane's own, a tile at a time. A type
// earns a place by being common and bound by memory, since each adds to the build and the wheel.
#pragma once

#include "simd/simd.h"

namespace lanewise::LANEWISE_TARGET {

enum class Job {
  // Folds.
  kSumAlong,
  kSumAcross,
  kSquares,
  kDeviations,
  kSquaresAlong,  // And deviations.
  kProduct,
  kCompensatedProduct,
  kExtreme,
  kArgExtreme,
  kSearch,
  // Windows, which also write those types, and strips.
  kWindowSum,
  kWindowSquares,
  kWindowMax,
  kWindowArgMax,
  kStripSum,
  kStripSquares,
  kStripMax,
  kStripArgMax,
  // Maps that keep a type, that widen it to lanes, and that narrow lanes to it.
  kClip,
  kActivate,
  kScale,
  kDivide,
  kOffset,
  kLookUp,
  kWiden,
  kWidenAffine,
  kAffineDivide,
  kDequantize,
  kQuantize,
  kCoded,
  // Sums, differences and products; other formulas for which a sign makes no difference; those that
  // compare; and the variants of any that take one value for a row.
  kCommonArithmetic,
  kArithmetic,
  kOrder,
  kScalars,
  kTranspose,
};

struct Natives {
  Job job;
  DType lane;
  DType others[5]{};  // Beside the lane's own type.
};

namespace natives {

using enum Job;
using enum DType;

// clang-format off
inline constexpr Natives kTable[] = {
    {kSumAlong,           kFloat32, {kFloat16, kBFloat16}},
    {kSumAcross,          kFloat32, {kFloat16, kBFloat16}},
    {kSquares,            kFloat32, {kFloat16, kBFloat16, kUInt8, kInt8}},
    {kDeviations,         kFloat32, {kFloat16, kBFloat16}},
    {kProduct,            kFloat32, {kFloat16, kBFloat16}},
    {kCompensatedProduct, kFloat32},
    {kExtreme,            kFloat32, {kFloat16, kBFloat16}},
    {kArgExtreme,         kFloat32, {kFloat16, kBFloat16}},
    {kWindowSum,          kFloat32, {kFloat16, kBFloat16}},
    {kWindowSquares,      kFloat32, {kFloat16}},
    {kWindowMax,          kFloat32, {kFloat16, kBFloat16}},
    {kWindowArgMax,       kFloat32, {kFloat16}},
    {kStripSum,           kFloat32, {kFloat16, kBFloat16}},
    {kStripSquares,       kFloat32, {kFloat16}},
    {kStripMax,           kFloat32, {kFloat16, kBFloat16}},
    {kStripArgMax,        kFloat32, {kFloat16}},
    {kClip,               kFloat32, {kFloat16, kBFloat16}},
    {kScale,              kFloat32, {kFloat16, kBFloat16}},
    {kActivate,           kFloat32, {kFloat16, kBFloat16}},
    {kDivide,             kFloat32},
    {kWiden,              kFloat32, {kFloat16, kBFloat16}},
    {kWidenAffine,        kFloat32, {kFloat16}},
    {kAffineDivide,       kFloat32, {kUInt8}},
    {kCoded,              kFloat32, {kUInt8, kInt8}},
    {kDequantize,         kFloat32, {kUInt8, kInt8, kUInt16, kInt16, kInt32}},
    {kQuantize,           kFloat32, {kUInt8, kUInt16}},

    {kSumAlong,     kFloat64, {kInt32}},
    {kSquaresAlong, kFloat64, {kInt32}},
    {kDivide,     kFloat64}, {kSumAcross,     kFloat64}, {kSquares,    kFloat64},
    {kDeviations, kFloat64}, {kProduct,       kFloat64}, {kExtreme,    kFloat64},
    {kArgExtreme, kFloat64}, {kWindowSum,     kFloat64}, {kWindowMax,  kFloat64},
    {kStripSum,   kFloat64}, {kWindowSquares, kFloat64}, {kStripMax,   kFloat64},
    {kClip,       kFloat64}, {kWindowArgMax,  kFloat64}, {kScale,      kFloat64},
    {kActivate,   kFloat64}, {kDequantize,    kFloat64}, {kQuantize,   kFloat64},

    {kExtreme, kUInt8}, {kWindowMax, kUInt8}, {kStripMax, kUInt8}, {kClip, kUInt8},
    {kLookUp,  kUInt8},
    {kExtreme, kInt8},  {kWindowMax, kInt8},  {kStripMax, kInt8},  {kClip, kInt8},

    {kExtreme, kUInt16}, {kWindowMax, kUInt16}, {kClip, kUInt16},

    {kSumAcross,    kInt16, {kUInt8, kInt8, kBool}},
    {kArgExtreme,   kInt16, {kUInt8, kInt8}},
    {kSearch,       kInt16, {kBool}},
    {kOffset,       kInt16},
    {kWindowSum,    kInt16, {kUInt8, kInt8}},
    {kStripSum,     kInt16, {kUInt8, kInt8}},
    {kExtreme, kInt16}, {kWindowMax, kInt16}, {kClip, kInt16},

    {kSumAlong,     kInt32, {kUInt8, kInt8, kUInt16, kInt16, kBool}},
    {kSumAcross,    kInt32, {kUInt16, kInt16}},
    {kSquares,      kInt32, {kUInt8, kInt8}},
    {kDeviations,   kInt32, {kUInt8, kInt8}},
    {kWindowSum,    kInt32, {kUInt8, kUInt16, kInt16}},
    {kWindowArgMax, kInt32, {kUInt8, kInt8}},
    {kStripArgMax,  kInt32, {kUInt8, kInt8}},
    {kExtreme, kInt32}, {kArgExtreme, kInt32}, {kWindowMax, kInt32},
    {kClip,    kInt32}, {kOffset,     kInt32},

    {kSumAlong,     kInt64, {kInt32, kUInt32}},
    {kSquaresAlong, kInt64, {kUInt16, kInt16}},
    {kSumAcross,    kInt64, {kInt32}},
    {kSquares,      kInt64, {kInt32}},
    {kProduct,   kInt64}, {kExtreme,      kInt64}, {kArgExtreme, kInt64},
    {kWindowSum, kInt64}, {kWindowMax, kInt64}, {kWindowArgMax, kInt64},
    {kClip,      kInt64}, {kOffset,    kInt64},

    {kCommonArithmetic, kFloat32, {kFloat16, kBFloat16}},
    {kCommonArithmetic, kFloat64}, {kCommonArithmetic, kInt8},  {kCommonArithmetic, kInt16},
    {kCommonArithmetic, kInt32},   {kCommonArithmetic, kInt64},
    {kArithmetic, kFloat32}, {kArithmetic, kFloat64}, {kArithmetic, kInt8},  {kArithmetic, kInt16},
    {kArithmetic, kInt32},   {kArithmetic, kInt64},   {kScalars,    kFloat32},
    {kOrder,      kFloat32}, {kOrder,      kFloat64}, {kOrder,      kUInt8}, {kOrder,      kInt16},
    {kOrder,      kInt32},   {kOrder,      kInt64},

    {kTranspose, kInt64},
#ifdef LANEWISE_HAS_INTERLEAVED_ACCESS
    {kTranspose, kInt32}, {kTranspose, kUInt16}, {kTranspose, kUInt8},
#else  // x86 shuffles wide lanes far better than narrow ones.
    {kTranspose, kInt32, {kUInt8, kUInt16}},
#endif
};
// clang-format on

}  // namespace natives

consteval bool is_native(Job job, DType type) {
#ifdef LANEWISE_IS_MINIMAL
  if (job == Job::kScalars) return false;
  const bool is_strip = Job::kStripSum <= job && job <= Job::kStripArgMax;
  if (is_strip ? type != DType::kFloat32 : type != kDType<Lane> && job != Job::kWiden) return false;
#endif
  for (const Natives& row : natives::kTable) {
    if (row.job != job || row.lane != kDType<Lane>) continue;
    for (const DType other : row.others) {
      if (other == type) return true;
    }
    return type == row.lane;
  }
  return false;
}

// Gives make(T{}) for the T that `type` names, if the job has it natively, and otherwise null.
template <Job job, class Kernel, class Make>
Kernel find_native(DType type, Make make) {
  Kernel kernel = nullptr;
  for_each_type([&]<class T>(T element) {
    if constexpr (is_native(job, kDType<T>)) {
      if (type == kDType<T>) kernel = make(element);
    }
  });
  return kernel;
}

}  // namespace lanewise::LANEWISE_TARGET
