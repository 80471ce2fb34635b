#include "targets/lanes/kernels.h"

#include "kernels/shuffle.h"
#include "kernels/small.h"
#include "kernels/transpose.h"

namespace lanewise::LANEWISE_TARGET {
namespace {

IndexKernel find_index(DType y) {
  if constexpr (is_native(Job::kArgExtreme, kDType<Lane>)) {
    if (y == DType::kInt64) return write_indices<std::int64_t>;
    if (y == DType::kInt32) return write_indices<std::int32_t>;
  }
  return nullptr;
}

TransposeKernel find_transpose(DType x) {
  return find_native<Job::kTranspose, TransposeKernel>(
      x, []<class T>(T) { return TransposeTiles<T>::run; });
}

}  // namespace

// Constant-initialized: no code for this instruction set may run before the CPU is known to have
// it.
constinit const Kernels kKernels = {
    .lane = kDType<Lane>,
    .lanes = kLanes,
    .map = find_map,
    .coded_map = find_coded_map,
    .pointwise = find_pointwise,
    .softmax = find_softmax,
    .weigh = find_weigh,
    .transpose = find_transpose,
    .fold = find_fold,
    .window = find_window,
    .strip = find_strip,
    .index = find_index,
    .shuffle = shuffle_blocks,
    .inverse_norms = inverse_norms,
    .touch = touch,
    .finish_streams = [] { finish_streams(); },
};

}  // namespace lanewise::LANEWISE_TARGET
