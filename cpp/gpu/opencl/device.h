// An OpenCL device, with one in-order queue.
#pragma once

#include "gpu/device.h"
#include "gpu/opencl/driver.h"

namespace lanewise::gpu::cl {

// Its context is made at first use, so that listing devices claims none of them.
std::unique_ptr<Device> make_device(std::shared_ptr<const Driver> driver, PlatformId platform,
                                    DeviceId id, Properties properties);

}  // namespace lanewise::gpu::cl
