// What the search of one library for devices has found.
#pragma once

#include "gpu/device.h"
#include "runtime/function_ref.h"

namespace lanewise::gpu {

struct Discovery {
  std::vector<std::unique_ptr<Device>> devices;
  // Why a library, a platform or a device was passed over.
  std::vector<std::string> notes;
  bool is_loaded = false;

  // Makes a note of a failure, so that one broken driver hides no other.
  void attempt(FunctionRef<void()> step) {
    try {
      step();
    } catch (const std::runtime_error& error) {
      notes.push_back(error.what());
    }
  }
};

}  // namespace lanewise::gpu
