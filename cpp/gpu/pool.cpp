#include "gpu/pool.h"

#include <algorithm>
#include <bit>

#include "gpu/fork.h"
#include "runtime/scratch.h"

namespace lanewise::gpu {
namespace {

// Kernels load and store whole fours of elements, and the last may run past the end of an array.
constexpr Index kWidestLoad = 4 * sizeof(double);
// Sizes are rounded up to one of this many steps in each octave, so that near ones share blocks.
constexpr Index kSizesPerOctave = 8;
// The pool keeps at most this fraction of the device's memory, which the CPU may be sharing.
constexpr Index kIdleFraction = 8;
// Drivers take far more than a tiny block's size for it, so their number is bounded too.
constexpr std::size_t kMaxIdleBlocks = 1024;

Index block_size(Index bytes, Index max_allocation) {
  const Index least = round_up(std::max<Index>(bytes, 1), kWidestLoad);
  if (least > max_allocation) {
    throw OutOfMemory(std::to_string(bytes) + " bytes are more than the device's limit of " +
                      std::to_string(max_allocation) + " for one tensor; work in smaller batches");
  }
  const auto octave = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(least)));
  return std::min(round_up(least, octave / kSizesPerOctave), max_allocation);
}

}  // namespace

Index Pool::idle_limit() const { return device_->properties().memory / kIdleFraction; }

Pool::Usage Pool::usage() {
  refuse_if_forked();
  const std::lock_guard lock(mutex_);
  return {live_bytes_, idle_bytes_, idle_limit()};
}

Pool::Block Pool::take(Index bytes) {
  refuse_if_forked();
  const Index size = block_size(bytes, device_->properties().max_allocation);
  {
    const std::lock_guard lock(mutex_);
    // The newest, which is the likeliest to be in the device's cache.
    if (auto [first, end] = idle_by_size_.equal_range(size); first != end) {
      const Block block = *(--end)->second;
      idle_.erase(end->second);
      idle_by_size_.erase(end);
      idle_bytes_ -= size;
      live_bytes_ += size;
      return block;
    }
  }
  try {
    return allocate(size);
  } catch (const OutOfMemory&) {
    {
      const std::lock_guard lock(mutex_);
      trim(0);
    }
    device_->finish();  // A driver frees a block only when the work that uses it is done.
    return allocate(size);
  }
}

Pool::Block Pool::allocate(Index size) {
  std::unique_lock lock(mutex_);
  // A driver that shares the CPU's memory would promise more, and have the process killed later.
  const Index memory = device_->properties().memory;
  if (live_bytes_ + idle_bytes_ + size > memory) {
    throw OutOfMemory("the device is out of memory: " + std::to_string(size) +
                      " bytes are needed, and tensors hold " + std::to_string(live_bytes_) +
                      " of its " + std::to_string(memory));
  }
  live_bytes_ += size;
  lock.unlock();  // The device may be busy for long, and destructors need the lock.
  try {
    return {device_->allocate(size), size};
  } catch (...) {
    lock.lock();
    live_bytes_ -= size;
    throw;
  }
}

void Pool::give_back(Block block) noexcept {
  if (is_forked()) return;
  const std::lock_guard lock(mutex_);
  live_bytes_ -= block.size;
  if (block.size > idle_limit()) return device_->release(block.memory);
  idle_by_size_.emplace(block.size, idle_.insert(idle_.end(), block));
  idle_bytes_ += block.size;
  trim(idle_limit());
}

void Pool::trim(Index idle_bytes) noexcept {
  while (idle_bytes_ > idle_bytes || idle_.size() > kMaxIdleBlocks) {
    const Block oldest = idle_.front();
    // Equal keys keep the order of their insertion, so the first is the oldest of its size.
    idle_by_size_.erase(idle_by_size_.lower_bound(oldest.size));
    idle_.pop_front();
    idle_bytes_ -= oldest.size;
    device_->release(oldest.memory);
  }
}

void Buffer::write(const Byte* source) const {
  if (bytes_ > 0) pool_.device().write(memory(), {source, static_cast<std::size_t>(bytes_)});
}

void Buffer::read(Byte* target) const {
  if (bytes_ > 0) pool_.device().read(memory(), {target, static_cast<std::size_t>(bytes_)});
}

}  // namespace lanewise::gpu
