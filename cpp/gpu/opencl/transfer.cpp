#include "gpu/opencl/transfer.h"

#include <algorithm>
#include <deque>

#include "gpu/copy.h"

namespace lanewise::gpu::cl {

Transfers::Transfers(const Driver& driver, Context context, Queue queue, bool shares_memory)
    : driver_(driver),
      context_(context),
      queue_(queue),
      shares_memory_(shares_memory),
      chunk_bytes_(shares_memory ? kSmallWriteBytes : kBusChunkBytes) {}

Byte* Transfers::map(Mem buffer, Ulong flags, Size bytes) {
  return static_cast<Byte*>(
      driver_.EnqueueMapBuffer(queue_, buffer, true, flags, 0, bytes, 0, nullptr, nullptr));
}

void Transfers::unmap(Mem buffer, Byte* data) {
  driver_.EnqueueUnmapMemObject(queue_, buffer, data, 0, nullptr, nullptr);
}

void Transfers::wait_for(Chunk& chunk) {
  const Owned<Event> busy = std::move(chunk.busy);
  if (const Event event = busy.get()) driver_.WaitForEvents(1, &event);
}

Transfers::Chunk& Transfers::next_chunk() {
  if (!pinned_) {
    const Size bytes = kChunks * chunk_bytes_;
    Owned<Mem> pinned = driver_.own(
        driver_.CreateBuffer(context_, MEM_READ_WRITE | MEM_ALLOC_HOST_PTR, bytes, nullptr),
        driver_.ReleaseMemObject);
    Byte* const data = map(pinned.get(), MAP_READ | MAP_WRITE, bytes);
    for (Size i = 0; i < kChunks; ++i) chunks_[i].data = data + i * chunk_bytes_;
    pinned_ = std::move(pinned);
  }
  Chunk& chunk = chunks_[turn_++ % kChunks];
  wait_for(chunk);
  return chunk;
}

void Transfers::write(Mem target, std::span<const Byte> source) {
  // Mapping waits for all earlier work, and the ring does not.
  if (shares_memory_ && std::ssize(source) > kSmallWriteBytes) {
    Byte* const data = map(target, MAP_WRITE_INVALIDATE_REGION, source.size());
    copy_bytes(data, source.data(), source.size());
    return unmap(target, data);
  }
  const std::lock_guard lock(mutex_);
  for (Size offset = 0; offset < source.size(); offset += chunk_bytes_) {
    const Size bytes = std::min(chunk_bytes_, source.size() - offset);
    Chunk& chunk = next_chunk();
    copy_bytes(chunk.data, source.data() + offset, bytes);
    Event event;
    driver_.EnqueueWriteBuffer(queue_, target, false, offset, bytes, chunk.data, 0, nullptr,
                               &event);
    chunk.busy = driver_.own(event, driver_.ReleaseEvent);
    driver_.Flush(queue_);
  }
}

void Transfers::read(Mem source, std::span<Byte> target) {
  if (shares_memory_) {
    Byte* const data = map(source, MAP_READ, target.size());
    copy_bytes(target.data(), data, target.size());
    return unmap(source, data);
  }
  const std::lock_guard lock(mutex_);
  const auto bytes_at = [&](Size offset) { return std::min(chunk_bytes_, target.size() - offset); };
  std::deque<Chunk*> under_way;
  for (Size asked = 0, done = 0; done < target.size(); done += chunk_bytes_) {
    for (; asked < target.size() && under_way.size() < kChunks; asked += chunk_bytes_) {
      Chunk& chunk = next_chunk();
      Event event;
      driver_.EnqueueReadBuffer(queue_, source, false, asked, bytes_at(asked), chunk.data, 0,
                                nullptr, &event);
      chunk.busy = driver_.own(event, driver_.ReleaseEvent);
      under_way.push_back(&chunk);
    }
    driver_.Flush(queue_);
    wait_for(*under_way.front());
    copy_bytes(target.data() + done, under_way.front()->data, bytes_at(done));
    under_way.pop_front();
  }
}

}  // namespace lanewise::gpu::cl
