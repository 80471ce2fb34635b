// An OpenGL ES device: one context, and the thread on which it is current.
#pragma once

#include "gpu/gles/context.h"
#include "gpu/gles/worker.h"

namespace lanewise::gpu::gl {

std::unique_ptr<Device> make_device(std::unique_ptr<Worker> worker,
                                    std::unique_ptr<Context> context);

}  // namespace lanewise::gpu::gl
