#include "targets/lanes/kernels.h"

#if LANEWISE_LANE_IS_FLOAT
#include "kernels/rows.h"
#endif

namespace lanewise::LANEWISE_TARGET {

#if LANEWISE_LANE_IS_FLOAT
PowersKernel find_powers(bool stores) {
  return stores ? PowerRows<true>::run : PowerRows<false>::run;
}

WeighKernel find_weigh(DType x, bool centres) {
  return find_native<Job::kScale, WeighKernel>(
      x, [&]<class T>(T) { return centres ? &weigh_rows<T, true> : &weigh_rows<T, false>; });
}
#else
PowersKernel find_powers(bool) { return nullptr; }
WeighKernel find_weigh(DType, bool) { return nullptr; }
#endif

}  // namespace lanewise::LANEWISE_TARGET
