// A linked compute shader, and its launches.
#pragma once

#include "gpu/gles/buffers.h"
#include "gpu/gles/context.h"
#include "gpu/gles/worker.h"

namespace lanewise::gpu::gl {

class Program : public Kernel, public std::enable_shared_from_this<Program> {
 public:
  // This, `compile` and `load` are for the worker's thread.
  Program(Worker& worker, const Context& context);
  ~Program() override;

  // A failure carries the compiler's log.
  void compile(const std::string& source) const;
  void load(const std::string& binary) const;

  Index max_group() const override { return context_.properties.max_group; }
  std::string binary() const override;
  LaunchPtr prepare(std::vector<Binding> bindings, const std::string& values, Index groups,
                    Index group) const override;

 private:
  friend class Dispatch;

  void require_linked(const char* function) const;

  Worker& worker_;
  const Context& context_;
  Uint name_;
};

class Dispatch : public Launch {
 public:
  Dispatch(std::shared_ptr<const Program> program, std::vector<Binding> bindings,
           const std::string& values, Index groups);
  ~Dispatch() override;

  // For the worker's thread.
  void run(std::span<const Memory> slots);

 private:
  std::shared_ptr<const Program> program_;
  std::vector<Binding> bindings_;
  Index groups_;
  std::string values_;                   // The uniform block of opencl/prelude.glsl.
  std::unique_ptr<BufferObject> block_;  // Holds them from the first run on.
};

}  // namespace lanewise::gpu::gl
