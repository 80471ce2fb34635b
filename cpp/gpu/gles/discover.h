// Finds the best device of an EGL library.
#pragma once

#include "gpu/discovery.h"

namespace lanewise::gpu::gl {

Discovery discover(const std::string& library);

}  // namespace lanewise::gpu::gl
