#include "gpu/fork.h"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

namespace lanewise::gpu {
namespace {

bool forked = false;  // Written only in a new child, which has one thread.

}  // namespace

void watch_for_forks() {
  static const int error = pthread_atfork(nullptr, nullptr, [] { forked = true; });
  if (error) throw std::bad_alloc();
}

void skip_exit_handlers_if_forked() {
#ifdef __GLIBC__
  const auto leave = [](int status, void*) {
    if (!forked) return;
    std::fflush(nullptr);
    std::_Exit(status);
  };
  if (on_exit(leave, nullptr)) throw std::bad_alloc();
#endif
}

bool is_forked() { return forked; }

void refuse_if_forked() {
  if (!forked) return;
  throw std::runtime_error(
      "a GPU cannot be used after a fork if the parent process had loaded its driver; start "
      "workers with multiprocessing's 'spawn' method, or fork before the first use of a device");
}

}  // namespace lanewise::gpu
