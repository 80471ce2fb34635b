#include "gpu/gles/buffers.h"

#include <algorithm>

#include "gpu/copy.h"

namespace lanewise::gpu::gl {

BufferObject::BufferObject(const Gl& gl, Index bytes) : gl_(gl), bytes_(bytes) {
  gl.GenBuffers(1, &name_);
}

// Delegates, so that the name is deleted if this throws.
BufferObject::BufferObject(const Gl& gl, Index bytes, const void* data, Uint usage)
    : BufferObject(gl, bytes) {
  gl.BindBuffer(COPY_WRITE_BUFFER, name_);
  gl.BufferData(COPY_WRITE_BUFFER, bytes, data, usage);
  gl.check("glBufferData");
}

void BufferObject::bind(Uint target, Uint index, Index start, Index most_bytes) const {
  gl_.BindBufferRange(target, index, name_, start, std::min(bytes_ - start, most_bytes));
}

void BufferObject::write(std::span<const Byte> source) const {
  gl_.MemoryBarrier(BUFFER_UPDATE_BARRIER_BIT);
  gl_.BindBuffer(COPY_WRITE_BUFFER, name_);
  gl_.BufferSubData(COPY_WRITE_BUFFER, 0, std::ssize(source), source.data());
  gl_.check("glBufferSubData");
}

void BufferObject::copy_from(const BufferObject& source, Index start, Index bytes) const {
  gl_.MemoryBarrier(BUFFER_UPDATE_BARRIER_BIT);
  gl_.BindBuffer(COPY_READ_BUFFER, source.name_);
  gl_.BindBuffer(COPY_WRITE_BUFFER, name_);
  gl_.CopyBufferSubData(COPY_READ_BUFFER, COPY_WRITE_BUFFER, start, 0, bytes);
  gl_.check("glCopyBufferSubData");
}

void BufferObject::read(std::span<Byte> target) const {
  gl_.BindBuffer(COPY_READ_BUFFER, name_);
  const void* data = gl_.MapBufferRange(COPY_READ_BUFFER, 0, std::ssize(target), MAP_READ_BIT);
  gl_.check("glMapBufferRange");
  if (data) copy_bytes(target.data(), static_cast<const Byte*>(data), std::ssize(target));
  if (!data || !gl_.UnmapBuffer(COPY_READ_BUFFER)) {
    throw std::runtime_error("OpenGL ES: the driver lost a buffer's contents while it was mapped");
  }
}

Downloads::Downloads(const Gl& gl)
    : chunks_{{gl, kBusChunkBytes, nullptr, STREAM_READ},
              {gl, kBusChunkBytes, nullptr, STREAM_READ}} {}

void Downloads::read(const BufferObject& source, std::span<Byte> target) const {
  const auto chunk_at = [&](Index start) -> auto& { return chunks_[start / kBusChunkBytes % 2]; };
  const auto bytes_at = [&](Index start) {
    return std::min(kBusChunkBytes, std::ssize(target) - start);
  };
  const auto fetch = [&](Index start) {
    if (bytes_at(start) > 0) chunk_at(start).copy_from(source, start, bytes_at(start));
  };
  fetch(0);
  for (Index start = 0; start < std::ssize(target); start += kBusChunkBytes) {
    fetch(start + kBusChunkBytes);
    chunk_at(start).read(target.subspan(start, bytes_at(start)));
  }
}

}  // namespace lanewise::gpu::gl
