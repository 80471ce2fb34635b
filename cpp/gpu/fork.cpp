#include "gpu/fork.h"

#include <pthread.h>

#include <stdexcept>

namespace lanewise::gpu {
namespace {

bool forked = false;  // Written only in a new child, which has one thread.

}  // namespace

void watch_for_forks() {
  static const int error = pthread_atfork(nullptr, nullptr, [] { forked = true; });
  if (error) throw std::bad_alloc();
}

bool is_forked() { return forked; }

void refuse_if_forked() {
  if (!forked) return;
  throw std::runtime_error(
      "a GPU cannot be used after a fork if the parent process had loaded its driver; start "
      "workers with multiprocessing's 'spawn' method, or fork before the first use of a device");
}

}  // namespace lanewise::gpu
