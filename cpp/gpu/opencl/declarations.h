// The part of OpenCL 1.2 that lanewise uses, so that building needs no SDK. The constants and
// functions are lists, which a test compares with the Khronos headers.
#pragma once

#include <cstddef>
#include <cstdint>

struct _cl_platform_id;
struct _cl_device_id;
struct _cl_context;
struct _cl_command_queue;
struct _cl_mem;
struct _cl_program;
struct _cl_kernel;
struct _cl_event;

namespace lanewise::gpu::cl {

using Int = std::int32_t;
using Uint = std::uint32_t;
using Ulong = std::uint64_t;
using Size = std::size_t;
using PlatformId = _cl_platform_id*;
using DeviceId = _cl_device_id*;
using Context = _cl_context*;
using Queue = _cl_command_queue*;
using Mem = _cl_mem*;
using Program = _cl_program*;
using KernelId = _cl_kernel*;
using Event = _cl_event*;

// clang-format off
// Each stands for CL_<name>.
#define LANEWISE_CL_ERRORS(X) \
  X(DEVICE_NOT_FOUND, -1) \
  X(DEVICE_NOT_AVAILABLE, -2) \
  X(COMPILER_NOT_AVAILABLE, -3) \
  X(MEM_OBJECT_ALLOCATION_FAILURE, -4) \
  X(OUT_OF_RESOURCES, -5) \
  X(OUT_OF_HOST_MEMORY, -6) \
  X(MEM_COPY_OVERLAP, -8) \
  X(BUILD_PROGRAM_FAILURE, -11) \
  X(MAP_FAILURE, -12) \
  X(EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, -14) \
  X(INVALID_VALUE, -30) \
  X(INVALID_DEVICE_TYPE, -31) \
  X(INVALID_PLATFORM, -32) \
  X(INVALID_DEVICE, -33) \
  X(INVALID_CONTEXT, -34) \
  X(INVALID_QUEUE_PROPERTIES, -35) \
  X(INVALID_COMMAND_QUEUE, -36) \
  X(INVALID_HOST_PTR, -37) \
  X(INVALID_MEM_OBJECT, -38) \
  X(INVALID_BINARY, -42) \
  X(INVALID_BUILD_OPTIONS, -43) \
  X(INVALID_PROGRAM, -44) \
  X(INVALID_PROGRAM_EXECUTABLE, -45) \
  X(INVALID_KERNEL_NAME, -46) \
  X(INVALID_KERNEL_DEFINITION, -47) \
  X(INVALID_KERNEL, -48) \
  X(INVALID_ARG_INDEX, -49) \
  X(INVALID_ARG_VALUE, -50) \
  X(INVALID_ARG_SIZE, -51) \
  X(INVALID_KERNEL_ARGS, -52) \
  X(INVALID_WORK_DIMENSION, -53) \
  X(INVALID_WORK_GROUP_SIZE, -54) \
  X(INVALID_WORK_ITEM_SIZE, -55) \
  X(INVALID_EVENT_WAIT_LIST, -57) \
  X(INVALID_EVENT, -58) \
  X(INVALID_OPERATION, -59) \
  X(INVALID_BUFFER_SIZE, -61) \
  X(INVALID_GLOBAL_WORK_SIZE, -63) \
  X(INVALID_PROPERTY, -64) \
  X(PLATFORM_NOT_FOUND_KHR, -1001)

#define LANEWISE_CL_CONSTANTS(X) \
  X(PLATFORM_VERSION, 0x0901) \
  X(PLATFORM_NAME, 0x0902) \
  X(DEVICE_TYPE_CPU, 1 << 1) \
  X(DEVICE_TYPE_GPU, 1 << 2) \
  X(DEVICE_TYPE_ALL, 0xFFFFFFFF) \
  X(DEVICE_TYPE, 0x1000) \
  X(DEVICE_MAX_COMPUTE_UNITS, 0x1002) \
  X(DEVICE_MAX_WORK_ITEM_DIMENSIONS, 0x1003) \
  X(DEVICE_MAX_WORK_GROUP_SIZE, 0x1004) \
  X(DEVICE_MAX_WORK_ITEM_SIZES, 0x1005) \
  X(DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) \
  X(DEVICE_GLOBAL_MEM_SIZE, 0x101F) \
  X(DEVICE_LOCAL_MEM_SIZE, 0x1023) \
  X(DEVICE_AVAILABLE, 0x1027) \
  X(DEVICE_COMPILER_AVAILABLE, 0x1028) \
  X(DEVICE_NAME, 0x102B) \
  X(DEVICE_VENDOR, 0x102C) \
  X(DRIVER_VERSION, 0x102D) \
  X(DEVICE_PROFILE, 0x102E) \
  X(DEVICE_VERSION, 0x102F) \
  X(DEVICE_EXTENSIONS, 0x1030) \
  X(DEVICE_HOST_UNIFIED_MEMORY, 0x1035) \
  X(DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, 0x4000) \
  X(CONTEXT_PLATFORM, 0x1084) \
  X(MEM_READ_WRITE, 1 << 0) \
  X(MEM_ALLOC_HOST_PTR, 1 << 4) \
  X(MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 1 << 1) \
  X(MAP_READ, 1 << 0) \
  X(MAP_WRITE, 1 << 1) \
  X(MAP_WRITE_INVALIDATE_REGION, 1 << 2) \
  X(PROGRAM_BINARY_SIZES, 0x1165) \
  X(PROGRAM_BINARIES, 0x1166) \
  X(PROGRAM_BUILD_LOG, 0x1183) \
  X(KERNEL_WORK_GROUP_SIZE, 0x11B0)

// Each stands for cl<name>.
#define LANEWISE_CL_FUNCTIONS(X) \
  X(GetPlatformIDs, Int(Uint, PlatformId*, Uint*)) \
  X(GetPlatformInfo, Int(PlatformId, Uint, Size, void*, Size*)) \
  X(GetDeviceIDs, Int(PlatformId, Ulong, Uint, DeviceId*, Uint*)) \
  X(GetDeviceInfo, Int(DeviceId, Uint, Size, void*, Size*)) \
  X(CreateContext, Context(const std::intptr_t*, Uint, const DeviceId*, \
                           void (*)(const char*, const void*, Size, void*), void*, Int*)) \
  X(ReleaseContext, Int(Context)) \
  X(CreateCommandQueue, Queue(Context, DeviceId, Ulong, Int*)) \
  X(ReleaseCommandQueue, Int(Queue)) \
  X(CreateBuffer, Mem(Context, Ulong, Size, void*, Int*)) \
  X(ReleaseMemObject, Int(Mem)) \
  X(CreateProgramWithSource, Program(Context, Uint, const char**, const Size*, Int*)) \
  X(CreateProgramWithBinary, Program(Context, Uint, const DeviceId*, const Size*, \
                                     const unsigned char**, Int*, Int*)) \
  X(BuildProgram, Int(Program, Uint, const DeviceId*, const char*, void (*)(Program, void*), void*)) \
  X(GetProgramInfo, Int(Program, Uint, Size, void*, Size*)) \
  X(GetProgramBuildInfo, Int(Program, DeviceId, Uint, Size, void*, Size*)) \
  X(ReleaseProgram, Int(Program)) \
  X(CreateKernel, KernelId(Program, const char*, Int*)) \
  X(GetKernelWorkGroupInfo, Int(KernelId, DeviceId, Uint, Size, void*, Size*)) \
  X(SetKernelArg, Int(KernelId, Uint, Size, const void*)) \
  X(ReleaseKernel, Int(KernelId)) \
  X(EnqueueNDRangeKernel, Int(Queue, KernelId, Uint, const Size*, const Size*, const Size*, \
                              Uint, const Event*, Event*)) \
  X(EnqueueWriteBuffer, Int(Queue, Mem, Uint, Size, Size, const void*, Uint, const Event*, Event*)) \
  X(EnqueueReadBuffer, Int(Queue, Mem, Uint, Size, Size, void*, Uint, const Event*, Event*)) \
  X(EnqueueCopyBuffer, Int(Queue, Mem, Mem, Size, Size, Size, Uint, const Event*, Event*)) \
  X(EnqueueMapBuffer, void*(Queue, Mem, Uint, Ulong, Size, Size, Uint, const Event*, Event*, Int*)) \
  X(EnqueueUnmapMemObject, Int(Queue, Mem, void*, Uint, const Event*, Event*)) \
  X(EnqueueMigrateMemObjects, Int(Queue, Uint, const Mem*, Ulong, Uint, const Event*, Event*)) \
  X(WaitForEvents, Int(Uint, const Event*)) \
  X(ReleaseEvent, Int(Event)) \
  X(Flush, Int(Queue)) \
  X(Finish, Int(Queue))
// clang-format on

#define LANEWISE_DEFINE(name, value) inline constexpr Int name = value;
LANEWISE_CL_ERRORS(LANEWISE_DEFINE)
#undef LANEWISE_DEFINE
#define LANEWISE_DEFINE(name, value) inline constexpr Uint name = value;
LANEWISE_CL_CONSTANTS(LANEWISE_DEFINE)
#undef LANEWISE_DEFINE

}  // namespace lanewise::gpu::cl
