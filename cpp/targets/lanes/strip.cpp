#include "kernels/strip.h"

#include "targets/lanes/kernels.h"

namespace lanewise::LANEWISE_TARGET {
namespace {

template <int kTaps, int kStep>
struct Shape {
  template <class F, class T>
  static StripKernel matching(Index taps, Index step) {
    return taps == kTaps && step == kStep ? StripTiles<F, T, kTaps, kStep>::run : nullptr;
  }
};

template <class F, Job job, class... Shapes>
StripKernel strip_among(DType x, Index taps, Index step) {
  return find_native<job, StripKernel>(x, [&]<class T>(T) {
    StripKernel kernel = nullptr;
    // Integers are summed in lanes wider than themselves.
    if constexpr (kIsFloat || !kIsSum<F> || sizeof(T) < sizeof(Lane)) {
      ((kernel = Shapes::template matching<F, T>(taps, step)) || ...);
    }
    return kernel;
  });
}

// The windows that networks and image filters use most. Any other takes kernels/window.h.
template <class F, Job job, class... More>
StripKernel common_strip(DType x, Index taps, Index step) {
  return strip_among<F, job, Shape<2, 2>, Shape<3, 2>, Shape<3, 1>, More...>(x, taps, step);
}

template <class F, Job job>
StripKernel any_strip(DType x, Index taps, Index step) {
  return common_strip<F, job, Shape<2, 1>, Shape<5, 1>, Shape<7, 1>>(x, taps, step);
}

}  // namespace

StripKernel find_strip(Fold fold, DType x, Index taps, Index step, Index width) {
  using enum Job;
  if (width < kNarrowestEdgedRow) return nullptr;
  if (fold == Fold::kMax) return any_strip<Max, kStripMax>(x, taps, step);
  if (fold == Fold::kSum) return any_strip<Sum, kStripSum>(x, taps, step);
  if (fold == Fold::kSumSquares) return common_strip<SumSquares, kStripSquares>(x, taps, step);
  if (fold == Fold::kArgMax) return common_strip<Arg<Max>, kStripArgMax>(x, taps, step);
  return nullptr;
}

}  // namespace lanewise::LANEWISE_TARGET
