// Buffer objects, and the moving of their bytes. Only the context's thread may use these.
#pragma once

#include "gpu/device.h"
#include "gpu/gles/driver.h"

namespace lanewise::gpu::gl {

class BufferObject {
 public:
  // `data` may be null.
  BufferObject(const Gl& gl, Index bytes, const void* data, Uint usage);
  ~BufferObject() { gl_.DeleteBuffers(1, &name_); }
  BufferObject(const BufferObject&) = delete;
  BufferObject& operator=(const BufferObject&) = delete;

  // Binds what lies from `start` on, or as much of it as is allowed.
  void bind(Uint target, Uint index, Index start, Index most_bytes) const;

  // These come after all earlier launches.
  void write(std::span<const Byte> source) const;
  void copy_from(const BufferObject& source, Index start, Index bytes) const;
  void read(std::span<Byte> target) const;

 private:
  BufferObject(const Gl& gl, Index bytes);

  const Gl& gl_;
  Uint name_ = 0;
  Index bytes_;
};

// Mapping a tensor's own buffer would have a driver move it to the CPU's memory, or read it past
// the cache. So it goes by chunks through two others, and one is filled while the other is read.
class Downloads {
 public:
  explicit Downloads(const Gl& gl);

  void read(const BufferObject& source, std::span<Byte> target) const;

 private:
  BufferObject chunks_[2];
};

inline BufferObject& to_buffer(Memory memory) { return *reinterpret_cast<BufferObject*>(memory); }

}  // namespace lanewise::gpu::gl
