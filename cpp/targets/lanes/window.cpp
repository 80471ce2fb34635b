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

// Each of the arrays has either type T or the lanes'.
template <class F, class T, bool kPicks>
WindowKernel with_types(const WindowVariant& v) {
  if (v.y == kDType<Lane>) return WindowTiles<F, T, Lane, 1, false, kPicks>::run;
  // Values and positions leave together, as lanes.
  if constexpr (F::kParts == 1) {
    if (v.x == v.y) return WindowTiles<F, T, Written<T>, 1, false, kPicks>::run;
    if constexpr (!std::is_same_v<F, SumSquares>) {
      if (v.x == kDType<Lane>) return WindowTiles<F, Lane, Written<T>, 1, false, kPicks>::run;
    }
  }
  return nullptr;
}

template <class F, Job job>
WindowKernel window_of(const WindowVariant& v) {
  constexpr bool kSquares = std::is_same_v<F, SumSquares>, kIsArg = F::kParts == 2;
  return find_native<job, WindowKernel>(
      v.x == kDType<Lane> ? v.y : v.x, [&]<class T>(T) -> WindowKernel {
        // Bytes would spend longer on being staged than on being picked.
        if constexpr (!kSquares && !kIsArg && kLanes >= kLeastPickingLanes &&
                      (std::is_same_v<T, Lane> || sizeof(T) == 1)) {
          if (v.picks) return with_types<F, T, true>(v);
        }
        if (v.picks) return nullptr;
        if constexpr (std::is_same_v<T, Lane> && !kSquares) {
          if (!kIsArg || v.reads_positions) return with_step<F, T, kIsArg>(v.step);
        }
        return v.step == 1 ? with_types<F, T, false>(v) : nullptr;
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
