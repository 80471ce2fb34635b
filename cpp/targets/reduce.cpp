#include "kernels/reduce.h"

#include "targets/target.h"

namespace lanewise::LANEWISE_TARGET {
namespace {

template <class F, class T>
FoldKernel find(Direction direction) {
  return direction == Direction::kAlong ? FoldTiles<F, T>::along : FoldTiles<F, T>::across;
}

template <class F>
FoldKernel find(Direction direction, DType x) {
  if (x == DType::kFloat32) return find<F, float>(direction);
  if (x == DType::kFloat16) return find<F, Half>(direction);
  return nullptr;
}

}  // namespace

FoldKernel find_fold(Fold fold, Direction direction, DType x) {
  // clang-format off
  switch (fold) {
    case Fold::kSum:                return find<Sum>(direction, x);
    case Fold::kSumSquares:         return find<SumSquares>(direction, x);
    case Fold::kProduct:            return find<Product>(direction, x);
    case Fold::kCompensatedProduct: return find<CompensatedProduct>(direction, x);
    case Fold::kScaledProduct:      return find<ScaledProduct>(direction, x);
    case Fold::kMin:                return find<Min>(direction, x);
    case Fold::kMax:                return find<Max>(direction, x);
    case Fold::kArgMin:             return find<Arg<Min>>(direction, x);
    case Fold::kArgMax:             return find<Arg<Max>>(direction, x);
    case Fold::kDeviations:         return find<Deviations>(direction, x);
  }
  // clang-format on
  return nullptr;
}

}  // namespace lanewise::LANEWISE_TARGET
