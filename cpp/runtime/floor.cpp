#include "runtime/floor.h"

#include <algorithm>

#include "runtime/dispatch.h"
#include "runtime/scratch.h"
#include "runtime/thread_pool.h"

namespace lanewise {

void memory_floor(std::span<const Byte> source, std::span<Byte> sink, bool threaded,
                  bool streaming) {
  constexpr Index kTaskBytes = 128 << 10;
  const Kernels& kernels = kernels_of(*supported_targets().front(), DType::kFloat32);
  const Index tasks = threaded ? std::max<Index>(2, std::ssize(source) / kTaskBytes) : 1;
  const auto cut = [&](Index size, Index task) {
    return std::min(size, round_up(size / tasks + 1, kCacheLine) * task);
  };
  parallel_for(tasks, 1, [&](Index begin, Index end) {
    const Index read = cut(std::ssize(source), begin), written = cut(std::ssize(sink), begin);
    kernels.touch(source.data() + read, cut(std::ssize(source), end) - read, sink.data() + written,
                  cut(std::ssize(sink), end) - written, streaming);
    if (streaming) kernels.finish_streams();
  });
}

}  // namespace lanewise
