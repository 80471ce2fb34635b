// Copies to and from memory that a driver has mapped.
#pragma once

#include <cstring>

#include "runtime/thread_pool.h"

namespace lanewise::gpu {

// A PCIe bus takes about 100 microseconds over this, which hides the cost of the command.
inline constexpr Index kBusChunkBytes = 4 << 20;
// Writes as small as an operator's parameters are copied aside, so that they wait for no earlier
// work.
inline constexpr Index kSmallWriteBytes = 16 << 10;

inline void copy_bytes(Byte* target, const Byte* source, Index bytes) {
  constexpr Index kTaskBytes = 256 << 10;  // One core copies at a fraction of the bus's rate.
  parallel_for(bytes, kTaskBytes, [&](Index begin, Index end) {
    std::memcpy(target + begin, source + begin, end - begin);
  });
}

}  // namespace lanewise::gpu
