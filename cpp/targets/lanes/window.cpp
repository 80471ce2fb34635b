#include "kernels/window.h"

#include "targets/lanes/kernels.h"

namespace lanewise::LANEWISE_TARGET {
namespace {

// A step is taken only from lanes to lanes: the pass down the columns widens and squares them.
template <class F, class T, bool kReadsPositions = false>
WindowKernel with_step(int step) {
  static constexpr WindowKernel kByStep[kMaxWindowStep] = {
      WindowTiles<F, T, T, 1, kReadsPositions>::run,
      WindowTiles<F, T, T, 2, kReadsPositions>::run,
      WindowTiles<F, T, T, 3, kReadsPositions>::run,
      WindowTiles<F, T, T, 4, kReadsPositions>::run,
  };
  return 1 <= step && step <= kMaxWindowStep ? kByStep[step - 1] : nullptr;
}

template <class F, Job job>
WindowKernel window_of(const WindowVariant& v) {
  constexpr DType kLane = kDType<Lane>;
  constexpr bool kSquares = std::is_same_v<F, SumSquares>, kIsArg = F::kParts == 2;
  return find_native<job, WindowKernel>(v.x == kLane ? v.y : v.x, [&]<class T>(T) -> WindowKernel {
    if (v.picks) {
      // Bytes would spend longer on being staged than on being picked.
      if constexpr (!kSquares && !kIsArg && kLanes >= kLeastPickingLanes &&
                    (std::is_same_v<T, Lane> || sizeof(T) == 1)) {
        return WindowTiles<F, Lane, Written<T>, 1, false, true>::run;
      }
      return nullptr;
    }
    if constexpr (std::is_same_v<T, Lane> && !kSquares) {
      if (!kIsArg || v.reads_positions) return with_step<F, T, kIsArg>(v.step);
    }
    if (v.step > 1) return nullptr;
    if (v.y == kLane) return WindowTiles<F, T, Lane, 1>::run;
    // Values and positions leave together, as lanes.
    if constexpr (!kIsArg) {
      if (v.x == v.y) return WindowTiles<F, T, Written<T>, 1>::run;
      if constexpr (!kSquares) {
        if (v.x == kLane) return WindowTiles<F, Lane, Written<T>, 1>::run;
      }
    }
    return nullptr;
  });
}

}  // namespace

WindowKernel find_window(const WindowVariant& v) {
  using enum Job;
  if (v.fold == Fold::kSum) return window_of<Sum, kWindowSum>(v);
  if (v.fold == Fold::kSumSquares) return window_of<SumSquares, kWindowSquares>(v);
  if (v.fold == Fold::kMax) return window_of<Max, kWindowMax>(v);
  if (v.fold == Fold::kArgMax) return window_of<Arg<Max>, kWindowArgMax>(v);
  return nullptr;
}

}  // namespace lanewise::LANEWISE_TARGET
