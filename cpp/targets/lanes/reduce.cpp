#include "kernels/reduce.h"

#include "kernels/search.h"
#include "targets/lanes/kernels.h"

namespace lanewise::LANEWISE_TARGET {
namespace {

template <class F, Job along, Job across = along>
FoldKernel fold_of(Direction direction, DType x) {
  return direction == Direction::kAlong
             ? find_native<along, FoldKernel>(x, []<class T>(T) { return FoldTiles<F, T>::along; })
             : find_native<across, FoldKernel>(x,
                                               []<class T>(T) { return FoldTiles<F, T>::across; });
}

template <class F, Job job>
FoldKernel squares_of(Direction direction, DType x) {
  if (const FoldKernel kernel = fold_of<F, job>(direction, x)) return kernel;
  if (direction == Direction::kAcross) return nullptr;
  return find_native<Job::kSquaresAlong, FoldKernel>(
      x, []<class T>(T) { return FoldTiles<F, T>::along; });
}

}  // namespace

FoldKernel find_fold(Fold fold, Direction way, DType x) {
  using enum Job;
  if constexpr (is_native(kSearch, DType::kBool)) {
    if (x == DType::kBool && way == Direction::kAlong && fold == Fold::kArgMax)
      return search_rows<true>;
    if (x == DType::kBool && way == Direction::kAlong && fold == Fold::kArgMin)
      return search_rows<false>;
  }
  // clang-format off
  switch (fold) {
    case Fold::kSum:                return fold_of<Sum, kSumAlong, kSumAcross>(way, x);
    case Fold::kSumSquares:         return squares_of<SumSquares, kSquares>(way, x);
    case Fold::kProduct:            return fold_of<Product, kProduct>(way, x);
#if LANEWISE_LANE_IS_FLOAT
    case Fold::kCompensatedProduct: return fold_of<CompensatedProduct, kCompensatedProduct>(way, x);
    case Fold::kScaledProduct:      return fold_of<ScaledProduct, kProduct>(way, x);
#endif
    case Fold::kMin:                return fold_of<Min, kExtreme>(way, x);
    case Fold::kMax:                return fold_of<Max, kExtreme>(way, x);
    case Fold::kArgMin:             return fold_of<Arg<Min>, kArgExtreme>(way, x);
    case Fold::kArgMax:             return fold_of<Arg<Max>, kArgExtreme>(way, x);
    case Fold::kDeviations:         return squares_of<Deviations, kDeviations>(way, x);
    default:                        return nullptr;
  }
  // clang-format on
}

}  // namespace lanewise::LANEWISE_TARGET
