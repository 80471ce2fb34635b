// Finds the devices of an OpenCL library.
#pragma once

#include "gpu/discovery.h"

namespace lanewise::gpu::cl {

Discovery discover(const std::string& library);

}  // namespace lanewise::gpu::cl
