// What the files in this folder define. Each is compiled for every instruction set and type of
// lane.
#pragma once

#include "kernels/table.h"
#include "targets/natives.h"

namespace lanewise::LANEWISE_TARGET {

MapKernel find_map(MapOp op, DType x, DType y);
MapKernel find_coded_map(MapOp op, DType x, DType y);
PointwiseKernel find_pointwise(Formula name, unsigned scalars, DType stored);
SoftmaxKernel find_softmax(bool takes_log);
WeighKernel find_weigh(DType x, bool centres);
FoldKernel find_fold(Fold fold, Direction direction, DType x);
WindowKernel find_window(const WindowVariant& variant);
StripKernel find_strip(Fold fold, DType x, Index taps, Index step, Index width);

extern const Kernels kKernels;

// Kernels store the low bits of an integer, so one for an unsigned type serves the signed one too.
constexpr DType written_as(DType y) {
  if (y == kDType<Lane>) return y;
  return y == DType::kInt8 ? DType::kUInt8 : y == DType::kInt16 ? DType::kUInt16 : y;
}

// The same for a type that is read.
template <class T>
using Written = std::conditional_t<
    !std::is_same_v<T, Lane> && std::is_same_v<T, std::int8_t>, std::uint8_t,
    std::conditional_t<!std::is_same_v<T, Lane> && std::is_same_v<T, std::int16_t>, std::uint16_t,
                       T>>;

}  // namespace lanewise::LANEWISE_TARGET
