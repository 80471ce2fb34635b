#pragma once

#include <Python.h>

#include <chrono>
#include <thread>

namespace lanewise {

// Lets other Python threads run until the end of the scope.
class GilRelease {
 public:
  GilRelease() : state_(PyEval_SaveThread()) {}
  GilRelease(const GilRelease&) = delete;

  // Before 3.14, Python ends a daemon thread that wants the GIL back during shutdown by unwinding
  // its stack. That would abort the process here, so the thread waits for the end instead.
  ~GilRelease() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

 private:
  PyThreadState* state_;
};

}  // namespace lanewise
