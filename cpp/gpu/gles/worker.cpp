#include "gpu/gles/worker.h"

#include <chrono>
#include <utility>

#include "gpu/fork.h"

namespace lanewise::gpu::gl {
namespace {

// Waking a thread takes longer than several launches, so it spins for this long before it sleeps.
constexpr std::chrono::microseconds kSpin{200};
// Bounds the memory that jobs hold, and the time that a wait for all of them can take.
constexpr std::uint64_t kMaxBacklog = 256;

}  // namespace

Worker::Worker() : thread_([this] { work(); }) {}

void Worker::retire() noexcept {
  if (is_forked() || !thread_.joinable()) return;
  leave([this] { is_stopped_ = true; });
  thread_.join();
}

void Worker::call(FunctionRef<void()> job) {
  refuse_if_forked();
  std::exception_ptr error;
  wait_until(done_, give([&] {
               try {
                 refuse_if_failed();
                 job();
               } catch (...) {
                 error = std::current_exception();
               }
             }));
  if (error) std::rethrow_exception(error);
}

void Worker::post(Job job) {
  refuse_if_forked();
  refuse_if_failed();
  const std::uint64_t given = give(std::move(job));
  if (given > done_ + kMaxBacklog) wait_until(done_, given - kMaxBacklog / 2);
}

void Worker::leave(Job job) noexcept {
  if (!is_forked()) give(std::move(job));
}

std::uint64_t Worker::give(Job job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  changed_.notify_all();
  return ++given_;
}

void Worker::wait_until(const Count& count, std::uint64_t least) {
  const auto deadline = std::chrono::steady_clock::now() + kSpin;
  while (count < least) {
    if (std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    } else {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return count >= least; });
    }
  }
}

void Worker::refuse_if_failed() const {
  if (!has_failed_) return;
  throw std::runtime_error("the device cannot be used, since earlier work failed: " + failure_);
}

void Worker::work() {
  std::vector<Job> batch;
  while (!is_stopped_) {
    wait_until(given_, done_ + 1);
    {
      const std::lock_guard lock(mutex_);
      batch.swap(jobs_);
    }
    for (Job& job : batch) {
      try {
        std::exchange(job, nullptr)();
      } catch (const std::exception& error) {
        if (!has_failed_) failure_ = error.what();
        has_failed_ = true;
      }
      const std::lock_guard lock(mutex_);
      ++done_;
      changed_.notify_all();
    }
    batch.clear();
    if (after_batch) after_batch();
  }
}

}  // namespace lanewise::gpu::gl
