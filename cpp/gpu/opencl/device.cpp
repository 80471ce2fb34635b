#include "gpu/opencl/device.h"

#include <atomic>
#include <optional>

#include "gpu/fork.h"
#include "gpu/opencl/kernel.h"
#include "gpu/opencl/transfer.h"

namespace lanewise::gpu::cl {
namespace {

struct Session {
  Session(const Driver& cl, PlatformId platform, DeviceId id, bool shares_memory)
      : options{CONTEXT_PLATFORM, reinterpret_cast<std::intptr_t>(platform), 0},
        context(cl.own(cl.CreateContext(options, 1, &id, nullptr, nullptr), cl.ReleaseContext)),
        queue(cl.own(cl.CreateCommandQueue(context.get(), id, 0), cl.ReleaseCommandQueue)),
        transfers(cl, context.get(), queue.get(), shares_memory) {}

  std::intptr_t options[3];
  Owned<Context> context;
  Owned<Queue> queue;
  Transfers transfers;
};

class OpenClDevice : public Device {
 public:
  OpenClDevice(std::shared_ptr<const Driver> driver, PlatformId platform, DeviceId id,
               Properties properties)
      : cl_(std::move(driver)), platform_(platform), id_(id), properties_(std::move(properties)) {}

  const Properties& properties() const override { return properties_; }

  Memory allocate(Index bytes) override {
    const Ulong flags = MEM_READ_WRITE | (properties_.shares_memory ? MEM_ALLOC_HOST_PTR : 0);
    Owned<Mem> buffer =
        cl_->own(cl_->CreateBuffer(context(), flags, bytes, nullptr), cl_->ReleaseMemObject);
    if (!properties_.shares_memory) claim(buffer.get());
    return static_cast<Memory>(reinterpret_cast<std::uintptr_t>(buffer.release()));
  }

  void release(Memory memory) noexcept override {
    ++releases_;
    cl_->own(to_mem(memory), cl_->ReleaseMemObject);
  }

  void write(Memory target, std::span<const Byte> source) override {
    session().transfers.write(to_mem(target), source);
  }

  void read(Memory source, std::span<Byte> target) override {
    session().transfers.read(to_mem(source), target);
  }

  void copy(Memory source, Memory target, Index bytes) override {
    cl_->EnqueueCopyBuffer(queue(), to_mem(source), to_mem(target), 0, 0, bytes, 0, nullptr,
                           nullptr);
  }

  std::shared_ptr<Kernel> compile(const std::string& source, const std::string& options) override {
    const char* text = source.c_str();
    return build(cl_->CreateProgramWithSource(context(), 1, &text, nullptr), options);
  }

  std::shared_ptr<Kernel> load(const std::string& binary, const std::string& options) override {
    const Size size = binary.size();
    auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    return build(cl_->CreateProgramWithBinary(context(), 1, &id_, &size, &bytes, nullptr), options);
  }

  void submit(std::span<const LaunchPtr> launches, std::span<const Memory> slots) override {
    const Queue target = queue();
    const std::lock_guard lock(launching_);
    for (const LaunchPtr& launch : launches) {
      static_cast<BoundKernel&>(*launch).enqueue(target, slots, releases_);
    }
  }

  void flush() override { cl_->Flush(queue()); }

  void finish() override {
    refuse_if_forked();
    if (is_open_) cl_->Finish(queue());
    cl_->report_failed_release();
  }

 private:
  Session& session() {
    refuse_if_forked();
    if (!is_open_) {
      const std::lock_guard lock(opening_);
      if (!session_) session_.emplace(*cl_, platform_, id_, properties_.shares_memory);
      is_open_ = true;
    }
    return *session_;
  }
  Context context() { return session().context.get(); }
  Queue queue() { return session().queue.get(); }

  // A driver may put off an allocation until its first use, and fail in the middle of a plan.
  void claim(Mem buffer) {
    const auto& migrate = cl_->EnqueueMigrateMemObjects;
    const Int code = migrate.unchecked(queue(), 1, &buffer, MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0,
                                       nullptr, nullptr);
    if (code) fail(migrate.name, code == OUT_OF_RESOURCES ? MEM_OBJECT_ALLOCATION_FAILURE : code);
  }

  std::shared_ptr<Kernel> build(Program program, const std::string& options) {
    return std::make_shared<BuiltKernel>(*cl_, id_, cl_->own(program, cl_->ReleaseProgram),
                                         options);
  }

  std::shared_ptr<const Driver> cl_;
  PlatformId platform_;
  DeviceId id_;
  Properties properties_;
  std::mutex opening_, launching_;
  std::atomic<bool> is_open_ = false;
  std::atomic<std::uint64_t> releases_ = 0;
  std::optional<Session> session_;
};

}  // namespace

std::unique_ptr<Device> make_device(std::shared_ptr<const Driver> driver, PlatformId platform,
                                    DeviceId id, Properties properties) {
  return std::make_unique<OpenClDevice>(std::move(driver), platform, id, std::move(properties));
}

}  // namespace lanewise::gpu::cl
