// Recycles the memory of large results. The C library hands such a block back to the system when it
// is freed, and zeroing fresh pages for the next takes as long as most operators do.
#pragma once

#include <pybind11/pybind11.h>

#include "common/types.h"

namespace lanewise {

// glibc keeps smaller blocks by itself.
inline constexpr Index kLeastRecycledBytes = 32 << 20;

// While this lives, the arrays that this thread makes take recycled memory if there is any, and
// leave theirs for recycling. They own their data like any other array.
class RecyclingScope {
 public:
  RecyclingScope();
  ~RecyclingScope();
  RecyclingScope(const RecyclingScope&) = delete;
  RecyclingScope& operator=(const RecyclingScope&) = delete;

 private:
  pybind11::object previous_;
};

}  // namespace lanewise
