// What an instruction set has once, whatever the lanes: its casts, and the list of its kernels.
#include "kernels/cast.h"

#define LANEWISE_QUOTE(name) #name
#define LANEWISE_NAME_OF(name) LANEWISE_QUOTE(name)

namespace lanewise::LANEWISE_TARGET {

// The build defines LANEWISE_LANES as LANEWISE_LANE(name) for each type of lane.
#define LANEWISE_LANE(name)      \
  namespace name {               \
  extern const Kernels kKernels; \
  }
LANEWISE_LANES
#undef LANEWISE_LANE

namespace {

const Kernels* find_kernels(DType lane) {
#define LANEWISE_LANE(name) \
  if (name::kKernels.lane == lane) return &name::kKernels;
  LANEWISE_LANES
#undef LANEWISE_LANE
  return nullptr;
}

template <class T>
constexpr bool kIsShortFloat = std::is_same_v<T, Half> || std::is_same_v<T, BFloat>;

template <class From, class To>
constexpr MapKernel cast_between() {
  if constexpr (kIsShortFloat<From>) {
    return nullptr;
  } else if constexpr (kIsShortFloat<To>) {
    if constexpr (std::is_same_v<From, double>) return cast_tile<RoundToOdd, From>;
    return nullptr;
  } else if constexpr (std::is_same_v<To, Bool>) {
    return cast_tile<IsNonzero, From>;
  } else if constexpr (std::is_integral_v<To> && !std::is_floating_point_v<From>) {
    // Between integers, a sign matters only where the source is widened.
    if constexpr (sizeof(To) <= sizeof(From) && std::is_integral_v<From>) {
      return cast_tile<Cast<std::make_unsigned_t<To>>, std::make_unsigned_t<From>>;
    } else {
      return cast_tile<Cast<std::make_unsigned_t<To>>, From>;
    }
  } else {
    return cast_tile<Cast<To>, From>;
  }
}

MapKernel find_cast(DType x, DType y) {
  MapKernel kernel = nullptr;
  for_each_type([&]<class From>(From) {
    if constexpr (sizeof(From) > 1) {
      using Bits =
          std::conditional_t<sizeof(From) == 2, std::uint16_t,
                             std::conditional_t<sizeof(From) == 4, std::uint32_t, std::uint64_t>>;
      if (x == kSwappedDType<From> && y == kDType<From>) kernel = cast_tile<Swap, Bits>;
    }
    if (x != kDType<From>) return;
    for_each_type([&]<class To>(To) {
      if (y == kDType<To>) kernel = cast_between<From, To>();
    });
  });
  return kernel;
}

}  // namespace

extern const Target kTarget;
constinit const Target kTarget = {LANEWISE_NAME_OF(LANEWISE_TARGET), find_kernels, find_cast};

}  // namespace lanewise::LANEWISE_TARGET
