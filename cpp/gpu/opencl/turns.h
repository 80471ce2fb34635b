// Runs calls one at a time. OpenCL promises that threads may call it at once, but NVIDIA's driver
// crashes when they share a queue.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

namespace lanewise::gpu::cl {

class Turns {
 public:
  template <class Call>
  auto take(Call call) {
    const std::lock_guard lock(turn_);
    run_chores();
    const auto result = call();
    run_chores();
    return result;
  }

  // Runs `chore` now, or else leaves it to whoever has a turn. That may be a long wait or a build,
  // and destructors must not sit those out: they hold Python's GIL.
  void leave(std::function<void()> chore) {
    {
      const std::lock_guard lock(listing_);
      chores_.push_back(std::move(chore));
      has_chores_ = true;
    }
    if (const std::unique_lock lock{turn_, std::try_to_lock}) run_chores();
  }

 private:
  void run_chores() {
    if (!has_chores_) return;
    std::unique_lock lock(listing_);
    has_chores_ = false;
    const auto chores = std::exchange(chores_, {});
    lock.unlock();
    for (const auto& chore : chores) chore();
  }

  std::mutex turn_, listing_;
  std::vector<std::function<void()>> chores_;
  std::atomic<bool> has_chores_ = false;
};

}  // namespace lanewise::gpu::cl
