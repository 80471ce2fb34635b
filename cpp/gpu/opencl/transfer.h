// Moves bytes between the CPU and a device. Memory that the two share is mapped. Otherwise they go
// through a ring of pinned chunks, so that the CPU fills or empties one while another is on the
// bus.
#pragma once

#include <array>
#include <mutex>
#include <span>

#include "common/types.h"
#include "gpu/opencl/driver.h"

namespace lanewise::gpu::cl {

class Transfers {
 public:
  Transfers(const Driver& driver, Context context, Queue queue, bool shares_memory);

  void write(Mem target, std::span<const Byte> source);
  void read(Mem source, std::span<Byte> target);

 private:
  static constexpr Size kChunks = 8;

  struct Chunk {
    Byte* data = nullptr;
    Owned<Event> busy;
  };

  // The next of the ring, once the device has finished with it.
  Chunk& next_chunk();
  void wait_for(Chunk& chunk);
  Byte* map(Mem buffer, Ulong flags, Size bytes);
  void unmap(Mem buffer, Byte* data);

  const Driver& driver_;
  Context context_;
  Queue queue_;
  bool shares_memory_;
  Size chunk_bytes_;

  std::mutex mutex_;  // Guards the ring.
  Owned<Mem> pinned_;
  std::array<Chunk, kChunks> chunks_;
  Size turn_ = 0;
};

}  // namespace lanewise::gpu::cl
