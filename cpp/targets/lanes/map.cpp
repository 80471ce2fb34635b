#include "kernels/map.h"

#include "targets/lanes/kernels.h"

namespace lanewise::LANEWISE_TARGET {
namespace {

template <class F, Job job>
MapKernel keeping(DType x, DType y) {
  if (x != y) return nullptr;
  return find_native<job, MapKernel>(x, []<class T>(T) { return MapTiles<F, T, T>::run; });
}

template <class F, Job job>
MapKernel widening(DType x, DType y) {
  if (y != kDType<Lane>) return nullptr;
  return find_native<job, MapKernel>(x, []<class T>(T) { return MapTiles<F, T, Lane>::run; });
}

template <class F, Job job>
MapKernel narrowing(DType x, DType y) {
  if (x != kDType<Lane>) return nullptr;
  return find_native<job, MapKernel>(written_as(y), []<class T>(T) -> MapKernel {
    if constexpr (sizeof(T) < sizeof(Lane)) return MapTiles<F, Lane, T>::run;
    return nullptr;
  });
}

#if LANEWISE_LANE_IS_FLOAT
template <class F>
MapKernel quantizing(DType x, DType y) {
  return x == kDType<Lane> && y == kDType<Int> ? MapTiles<F, Lane, Int>::run
                                               : narrowing<F, Job::kQuantize>(x, y);
}

template <class F>
MapKernel coded(DType x, DType y) {
  return find_native<Job::kCoded, MapKernel>(x, [&]<class T>(T) -> MapKernel {
    if constexpr (sizeof(T) == 1) {
      if (y == kDType<Lane>) return MapTiles<Dequantized<F>, T, Lane>::run;
      if (written_as(y) == DType::kUInt8) return MapTiles<Requantized<F>, T, std::uint8_t>::run;
    }
    return nullptr;
  });
}
#endif

MapKernel conversion(DType x, DType y) {
  if (x == y) return x == kDType<Lane> ? MapTiles<Convert, Lane, Lane>::run : nullptr;
  return y == kDType<Lane> ? widening<Convert, Job::kWiden>(x, y)
                           : narrowing<Convert, Job::kWiden>(x, y);
}

}  // namespace

MapKernel find_map(MapOp op, DType x, DType y) {
  using enum Job;
  // clang-format off
  switch (op) {
    case MapOp::kConvert:           return conversion(x, y);
    case MapOp::kClip:              return keeping<Clip, kClip>(x, y);
#if LANEWISE_LANE_IS_FLOAT
    case MapOp::kDequantize:        return widening<Dequantize, kDequantize>(x, y);
    case MapOp::kQuantize:          return quantizing<Quantize>(x, y);
    case MapOp::kQuantizeChannels:  return quantizing<QuantizeChannels>(x, y);
    case MapOp::kDivide:            return keeping<Divide, kDivide>(x, y);
    case MapOp::kScale:             return keeping<Scale, kScale>(x, y);
    case MapOp::kAffineClip:        return x == y ? keeping<Affine<Clip>, kActivate>(x, y)
                                                  : widening<Affine<Clip>, kWidenAffine>(x, y);
    case MapOp::kAffineHardSwish:   return keeping<Affine<HardSwish>, kActivate>(x, y);
    case MapOp::kAffineLeakyRelu:   return keeping<Affine<LeakyRelu>, kActivate>(x, y);
    case MapOp::kAffineSilu:        return keeping<Affine<Silu>, kActivate>(x, y);
    case MapOp::kAffineDivide:      return widening<AffineDivide, kAffineDivide>(x, y);
    case MapOp::kAbs:               return keeping<Abs, kActivate>(x, y);
    case MapOp::kElu:               return keeping<Elu, kActivate>(x, y);
    case MapOp::kGelu:              return keeping<Gelu, kActivate>(x, y);
    case MapOp::kHardSwish:         return keeping<HardSwish, kActivate>(x, y);
    case MapOp::kLeakyRelu:         return keeping<LeakyRelu, kActivate>(x, y);
    case MapOp::kLinear:            return keeping<Linear, kActivate>(x, y);
    case MapOp::kSigmoid:           return keeping<Sigmoid, kActivate>(x, y);
    case MapOp::kSilu:              return keeping<Silu, kActivate>(x, y);
    case MapOp::kSoftplus:          return keeping<Softplus, kActivate>(x, y);
    case MapOp::kSqrt:              return keeping<Sqrt, kActivate>(x, y);
    case MapOp::kSquare:            return keeping<Square, kActivate>(x, y);
    case MapOp::kTanh:              return keeping<Tanh, kActivate>(x, y);
#else
#ifndef LANEWISE_IS_MINIMAL
    case MapOp::kLookUp:            return keeping<LookUp, kLookUp>(x, y);
#endif
    case MapOp::kOffset:            return keeping<Offset, kOffset>(x, y);
#endif
    default:                        return nullptr;
  }
  // clang-format on
}

MapKernel find_coded_map([[maybe_unused]] MapOp op, [[maybe_unused]] DType x,
                         [[maybe_unused]] DType y) {
#if LANEWISE_LANE_IS_FLOAT
  if (op == MapOp::kScale) return coded<Scale>(x, y);
  if (op == MapOp::kAffineClip) return coded<Affine<Clip>>(x, y);
#endif
  return nullptr;
}

}  // namespace lanewise::LANEWISE_TARGET
