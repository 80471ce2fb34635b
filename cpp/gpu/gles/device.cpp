#include "gpu/gles/device.h"

#include <optional>

#include "gpu/copy.h"
#include "gpu/gles/kernel.h"

namespace lanewise::gpu::gl {
namespace {

class GlesDevice : public Device {
 public:
  GlesDevice(std::unique_ptr<Worker> worker, std::unique_ptr<Context> context)
      : context_(std::move(context)), gl_(context_->gl), worker_(std::move(worker)) {
    worker_->call([&] { worker_->after_batch = gl_.Flush; });
  }

  const Properties& properties() const override { return context_->properties; }

  Memory allocate(Index bytes) override {
    BufferObject* buffer;
    worker_->call([&] { buffer = new BufferObject(gl_, bytes, nullptr, DYNAMIC_COPY); });
    return static_cast<Memory>(reinterpret_cast<std::uintptr_t>(buffer));
  }

  void release(Memory memory) noexcept override {
    worker_->leave([memory] { delete &to_buffer(memory); });
  }

  void write(Memory target, std::span<const Byte> source) override {
    if (std::ssize(source) > kSmallWriteBytes)
      return worker_->call([&] { to_buffer(target).write(source); });
    worker_->post([target, bytes = std::vector(source.begin(), source.end())] {
      to_buffer(target).write(bytes);
    });
  }

  void read(Memory source, std::span<Byte> target) override {
    worker_->call([&] {
      if (!downloads_) downloads_.emplace(gl_);
      downloads_->read(to_buffer(source), target);
    });
  }

  void copy(Memory source, Memory target, Index bytes) override {
    worker_->post([=] { to_buffer(target).copy_from(to_buffer(source), 0, bytes); });
  }

  std::shared_ptr<Kernel> compile(const std::string& source, const std::string&) override {
    return build(&Program::compile, source);
  }

  std::shared_ptr<Kernel> load(const std::string& binary, const std::string&) override {
    return build(&Program::load, binary);
  }

  void submit(std::span<const LaunchPtr> launches, std::span<const Memory> slots) override {
    worker_->post([launches = std::vector(launches.begin(), launches.end()),
                   slots = std::vector(slots.begin(), slots.end())] {
      for (const LaunchPtr& launch : launches) static_cast<Dispatch&>(*launch).run(slots);
    });
  }

  void flush() override {}  // The worker does, once for all the jobs that it finds waiting.

  void finish() override {
    worker_->call([&] {
      gl_.Finish();
      gl_.check("glFinish");
    });
  }

  void retire() noexcept override { worker_->retire(); }

 private:
  std::shared_ptr<Kernel> build(void (Program::*method)(const std::string&) const,
                                const std::string& text) {
    std::shared_ptr<Program> program;
    worker_->call([&] {
      program = std::make_shared<Program>(*worker_, *context_);
      (*program.*method)(text);
    });
    return program;
  }

  std::unique_ptr<Context> context_;
  const Gl& gl_;
  std::optional<Downloads> downloads_;
  std::unique_ptr<Worker> worker_;
};

}  // namespace

std::unique_ptr<Device> make_device(std::unique_ptr<Worker> worker,
                                    std::unique_ptr<Context> context) {
  return std::make_unique<GlesDevice>(std::move(worker), std::move(context));
}

}  // namespace lanewise::gpu::gl
