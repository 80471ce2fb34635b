#include "runtime/dispatch.h"

#ifdef LANEWISE_HAS_AVX2
#include <cpuid.h>
#endif

namespace lanewise {

// clang-format off
namespace avx512 { extern const Target kTarget; }
namespace avx2 { extern const Target kTarget; }
namespace neon { extern const Target kTarget; }
namespace portable { extern const Target kTarget; }
// clang-format on

namespace {

std::vector<const Target*> detect_targets() {
  std::vector<const Target*> targets;
#ifdef LANEWISE_HAS_AVX2
  // The builtin also checks that the operating system saves the wider registers. Clang's does not
  // know F16C before version 19.
  unsigned eax, ebx, ecx, edx;
  const bool f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
  if (f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("bmi2")) {
      targets.push_back(&avx512::kTarget);
    }
    targets.push_back(&avx2::kTarget);
  }
#endif
#ifdef LANEWISE_HAS_NEON
  targets.push_back(&neon::kTarget);  // Every AArch64 CPU that runs Linux or macOS has it.
#endif
  targets.push_back(&portable::kTarget);
  return targets;
}

}  // namespace

const std::vector<const Target*>& supported_targets() {
  static const std::vector<const Target*> targets = detect_targets();
  return targets;
}

}  // namespace lanewise
