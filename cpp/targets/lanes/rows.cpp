#include "targets/lanes/kernels.h"

#if LANEWISE_LANE_IS_FLOAT
#include "kernels/softmax.h"
#include "kernels/weigh.h"
#endif

namespace lanewise::LANEWISE_TARGET {

#if LANEWISE_LANE_IS_FLOAT
SoftmaxKernel find_softmax(bool takes_log) {
  return takes_log ? SoftmaxRows<true>::run : SoftmaxRows<false>::run;
}

WeighKernel find_weigh(DType x, bool centres) {
  return find_native<Job::kScale, WeighKernel>(
      x, [&]<class T>(T) { return centres ? &weigh_rows<T, true> : &weigh_rows<T, false>; });
}
#else
SoftmaxKernel find_softmax(bool) { return nullptr; }
WeighKernel find_weigh(DType, bool) { return nullptr; }
#endif

}  // namespace lanewise::LANEWISE_TARGET
