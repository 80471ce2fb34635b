#include "runtime/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace lanewise {
namespace {

// Longer than the Python between two operators, since a wake-up costs tens of microseconds; short
// enough that a board's battery does not notice.
constexpr std::chrono::microseconds kSpinTime{200};
// Polls between offers of the core to another thread, in case there are fewer cores than threads.
constexpr int kPollsPerYield = 256;
// Keeps what different threads write on different cache lines, which are 128 bytes on Apple's
// cores.
constexpr std::size_t kApart = 128;
constexpr Index kMaxTasks = INT32_MAX;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // YIELD does nothing on most cores; this rests the pipeline.
#endif
}

// Rounding and flushing to zero. Workers follow their caller's, which other libraries may change,
// so that a result does not depend on which thread computed it.
#if defined(__x86_64__)
std::uint64_t float_mode() { return __builtin_ia32_stmxcsr() & ~0x3fu; }  // Less the sticky flags.
void set_float_mode(std::uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
std::uint64_t float_mode() {
  std::uint64_t mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
std::uint64_t float_mode() { return std::fegetround(); }
void set_float_mode(std::uint64_t mode) { std::fesetround(static_cast<int>(mode)); }
#endif

template <class Condition>
bool poll_briefly(Condition done) {
  for (int i = 0; i < kPollsPerYield; ++i, relax()) {
    if (done()) return true;
  }
  std::this_thread::yield();
  return false;
}

// One thread's run of tasks. Its owner takes from the front, so that it meets the same data at each
// call and finds it in its cache. Threads with none left take from the back.
class Share {
 public:
  void assign(Index begin, Index end) {
    range_.store({static_cast<std::int32_t>(begin), static_cast<std::int32_t>(end)},
                 std::memory_order_relaxed);
  }

  std::optional<Index> take(bool owner) {
    for (Range r = range_.load(std::memory_order_relaxed); r.begin < r.end;) {
      const Range rest = owner ? Range{r.begin + 1, r.end} : Range{r.begin, r.end - 1};
      if (range_.compare_exchange_weak(r, rest, std::memory_order_relaxed)) {
        return owner ? r.begin : rest.end;
      }
    }
    return std::nullopt;
  }

 private:
  struct alignas(8) Range {
    std::int32_t begin, end;
  };
  std::atomic<Range> range_{};
};

struct Job {
  FunctionRef<void(Index, Index)> body;
  Index count, grain;
  Index threads;
  std::uint64_t mode = float_mode();
  std::atomic<bool> failed{false};
  std::exception_ptr failure{};
};

// A thread's place in the pool. The first belongs to whoever calls.
struct alignas(kApart) Seat {
  enum State { kIdle, kAsleep, kInvited, kWorking };
  std::atomic<State> state{kIdle};
  Job* job = nullptr;
  Share share;
  alignas(kApart) std::mutex mutex;
  std::condition_variable wake;

  bool move(State from, State to) { return state.compare_exchange_strong(from, to); }

  void invite(Job& to) {
    job = &to;
    if (state.exchange(kInvited) != kAsleep) return;
    mutex.lock();  // The sleeper holds it until it is waiting.
    mutex.unlock();
    wake.notify_one();
  }

  // An invitation is withdrawn if it is still open, so a caller never waits for a wake-up.
  void dismiss() {
    if (move(kInvited, kIdle)) return;
    while (!poll_briefly([&] { return state.load() != kWorking; })) {
    }
  }

  Job& accept() {
    auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (!poll_briefly([&] { return state.load() == kInvited && move(kInvited, kWorking); })) {
      if (std::chrono::steady_clock::now() < deadline) continue;
      std::unique_lock lock(mutex);
      if (move(kIdle, kAsleep)) wake.wait(lock, [&] { return state.load() != kAsleep; });
      deadline = std::chrono::steady_clock::now() + kSpinTime;
    }
    return *job;
  }
};

class Pool {
 public:
  Pool() { seats_.push_back(std::make_unique<Seat>()); }

  bool try_run(Job& job, Index tasks) {
    // Nested loops ask all the time, and a plain load leaves the cache line shared.
    if (busy_.load(std::memory_order_relaxed) || busy_.exchange(true, std::memory_order_acquire))
      return false;
    grow(job.threads);
    job.threads = std::min(job.threads, std::ssize(seats_));
    for (Index i = 0; i < job.threads; ++i) {
      seats_[i]->share.assign(tasks * i / job.threads, tasks * (i + 1) / job.threads);
    }
    for (Index i = 1; i < job.threads; ++i) seats_[i]->invite(job);
    work(job, 0);
    for (Index i = 1; i < job.threads; ++i) seats_[i]->dismiss();
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  // If the system refuses a thread, those that exist do the work.
  void grow(Index threads) noexcept {
    try {
      while (std::ssize(seats_) < threads) {
        seats_.reserve(static_cast<std::size_t>(threads));
        auto seat = std::make_unique<Seat>();
        std::thread(&Pool::serve, this, seat.get(), std::ssize(seats_)).detach();
        seats_.push_back(std::move(seat));
      }
    } catch (const std::exception&) {
    }
  }

  [[noreturn]] void serve(Seat* seat, Index number) {
    while (true) {
      Job& job = seat->accept();
      if (job.mode != float_mode()) set_float_mode(job.mode);
      work(job, number);
      seat->state.store(Seat::kIdle);
    }
  }

  void work(Job& job, Index number) noexcept {
    for (Index i = 0; i < job.threads; ++i) {
      Share& share = seats_[(number + i) % job.threads]->share;
      while (const auto task = share.take(i == 0)) {
        try {
          job.body(*task * job.grain, std::min(job.count, (*task + 1) * job.grain));
        } catch (...) {
          if (!job.failed.exchange(true)) job.failure = std::current_exception();
        }
      }
    }
  }

  std::vector<std::unique_ptr<Seat>> seats_;
  alignas(kApart) std::atomic<bool> busy_{false};
};

std::atomic<int> num_threads{1};

// Never destroyed: its threads may outlive static destructors. A forked child has none of those
// threads and may inherit their locks held, so it abandons the pool for a new one.
Pool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
  return new Pool;
}();

}  // namespace

void set_num_threads(int count) { num_threads = std::max(count, 1); }
int get_num_threads() { return num_threads; }

void parallel_for(Index count, Index grain, FunctionRef<void(Index, Index)> body) {
  const Index threads = get_num_threads();
  if (threads > 1 && count > grain) {
    grain = std::max(grain, count / kMaxTasks + 1);
    const Index tasks = (count + grain - 1) / grain;
    Job job{body, count, grain, std::min(threads, tasks)};
    if (pool->try_run(job, tasks)) {
      if (job.failure) std::rethrow_exception(job.failure);
      return;
    }
  }
  if (count > 0) body(0, count);
}

}  // namespace lanewise
