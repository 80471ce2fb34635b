// Device memory. Drivers take up to a millisecond to allocate or free it, so it is kept for reuse.
#pragma once

#include <atomic>
#include <list>
#include <map>
#include <mutex>

#include "gpu/device.h"

namespace lanewise::gpu {

class Pool {
 public:
  struct Usage {
    Index live, idle, idle_limit;
  };

  explicit Pool(std::unique_ptr<Device> device) : device_(std::move(device)) {}

  Device& device() const { return *device_; }
  Usage usage();

 private:
  friend class Buffer;

  struct Block {
    Memory memory;
    Index size;
  };

  Block take(Index bytes);
  void give_back(Block block) noexcept;
  Block allocate(Index size);
  void trim(Index idle_bytes) noexcept;
  Index idle_limit() const;

  std::unique_ptr<Device> device_;
  std::mutex mutex_;
  std::list<Block> idle_;  // Oldest first.
  std::multimap<Index, std::list<Block>::iterator> idle_by_size_;
  Index live_bytes_ = 0, idle_bytes_ = 0;
};

// Uninitialized device memory, rounded up to whole 16-byte loads.
class Buffer {
 public:
  Buffer(Pool& pool, Index bytes) : pool_(pool), block_(pool.take(bytes)), bytes_(bytes) {}
  ~Buffer() { pool_.give_back(block_); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  Memory memory() const { return block_.memory; }
  Index bytes() const { return bytes_; }

  // No other buffer has had this number, and it changes with the contents: whoever writes to a
  // buffer that may have been read calls touch(), once the write is submitted.
  std::uint64_t version() const { return version_; }
  void touch() { version_ = ++versions_; }

  // Each moves bytes() bytes.
  void write(const Byte* source) const;
  void read(Byte* target) const;

 private:
  Pool& pool_;
  Pool::Block block_;
  Index bytes_;
  static inline std::atomic<std::uint64_t> versions_ = 0;
  std::atomic<std::uint64_t> version_ = ++versions_;
};

using BufferPtr = std::shared_ptr<Buffer>;

}  // namespace lanewise::gpu
