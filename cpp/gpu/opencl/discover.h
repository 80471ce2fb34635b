// Finds the devices of an OpenCL library.
#pragma once

#include "gpu/device.h"

namespace lanewise::gpu::cl {

struct Discovery {
  std::vector<std::unique_ptr<Device>> devices;
  // Why a library, a platform or a device was passed over. One broken driver hides no other.
  std::vector<std::string> notes;
  bool is_loaded = false;
};

Discovery discover(const std::string& library);

}  // namespace lanewise::gpu::cl
