// The one thread that calls EGL and OpenGL ES. A context serves a thread at a time, and moving it
// takes three times as long as a launch. So it stays here, where it also leaves the contexts, the
// API and the errors of the application's threads alone.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/function_ref.h"

namespace lanewise::gpu::gl {

// Does jobs in the order that they were given.
class Worker {
 public:
  using Job = std::function<void()>;

  Worker();
  ~Worker() { retire(); }

  // Waits for the job, and throws what it threw.
  void call(FunctionRef<void()> job);
  // Waits only if the worker is far behind. Should the job fail, nobody could tell which results
  // are wrong, so every later call() and post() throws its error.
  void post(Job job);
  // For destructors, which hold Python's GIL: this never waits, and the job must not throw.
  void leave(Job job) noexcept;

  // Waits for the jobs so far, and does no more.
  void retire() noexcept;

  // Called after each batch of jobs that were waiting together. Only a job may set it.
  void (*after_batch)() = nullptr;

 private:
  using Count = std::atomic<std::uint64_t>;

  std::uint64_t give(Job job);
  void wait_until(const Count& count, std::uint64_t least);
  void refuse_if_failed() const;
  void work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Job> jobs_;
  Count given_ = 0, done_ = 0;
  std::string failure_;  // Written once, before `has_failed_`.
  std::atomic<bool> has_failed_ = false;
  bool is_stopped_ = false;  // For the thread alone.
  std::thread thread_;
};

}  // namespace lanewise::gpu::gl
