// A tile's numbers as lanes.
#pragma once

#include "kernels/table.h"
#include "simd/simd.h"

namespace lanewise::LANEWISE_TARGET {

LANEWISE_INLINE Lane lane_of_number(Number n) {
  return kIsFloat ? static_cast<Lane>(n.real) : static_cast<Lane>(n.whole);
}
LANEWISE_INLINE Vec splat(Number n) { return splat(lane_of_number(n)); }

}  // namespace lanewise::LANEWISE_TARGET
