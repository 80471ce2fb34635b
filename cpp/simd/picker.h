// Loads elements in an order that is known only at run time.
#pragma once

#include "simd/memory.h"

namespace lanewise::LANEWISE_TARGET {

// Makes one vector from the lanes of two. `picks` is as kernels/table.h describes.
class Picker {
 public:
  LANEWISE_INLINE explicit Picker(const Byte* picks)
      : first_(make_permutation(to_bits(load(as<Lane>(picks))))),
        second_(make_permutation(to_bits(load(as<Lane>(picks) + kLanes)))) {}

  LANEWISE_INLINE Vec operator()(Vec first, Vec second, Vec fill) const {
    return permute(second, second_, permute(first, first_, fill));
  }

 private:
  IVec first_, second_;
};

}  // namespace lanewise::LANEWISE_TARGET
