// Temporary memory that costs no allocation once a thread has run a step.
#pragma once

#include <memory>
#include <new>

#include "common/types.h"

namespace lanewise {

inline Index ceil_div(Index n, Index divisor) { return (n + divisor - 1) / divisor; }
inline Index round_up(Index n, Index multiple) { return ceil_div(n, multiple) * multiple; }

// Uninitialized bytes that start on a cache line.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size) : data_(new (kAlignment) Byte[size]), size_(size) {}

  Byte* data() const { return data_.get(); }
  Index size() const { return data_ ? size_ : 0; }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLine};
  struct Free {
    void operator()(Byte* p) const { operator delete[](p, kAlignment); }
  };
  std::unique_ptr<Byte[], Free> data_;
  Index size_ = 0;
};

// Borrows memory from the current thread's stack of buffers until the end of the scope.
class Scratch {
 public:
  explicit Scratch(Index bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  Byte* data() const { return data_; }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data_);
  }

 private:
  struct Stack;
  Stack* stack_ = nullptr;
  Byte* data_ = nullptr;
};

}  // namespace lanewise
