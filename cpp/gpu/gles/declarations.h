// The parts of EGL 1.4 and OpenGL ES 3.1 that lanewise uses, so that building needs no SDK. The
// constants and functions are lists, which a test compares with the Khronos headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lanewise::gpu::gl {

using Int = std::int32_t;
using Uint = std::uint32_t;
using Size = long;
using Handle = void*;  // An EGL device, display, config, context or surface.
using Procedure = void (*)();

// clang-format off
// Each stands for EGL_<name>.
#define LANEWISE_EGL_ERRORS(X) \
  X(NOT_INITIALIZED, 0x3001) \
  X(BAD_ACCESS, 0x3002) \
  X(BAD_ALLOC, 0x3003) \
  X(BAD_ATTRIBUTE, 0x3004) \
  X(BAD_CONFIG, 0x3005) \
  X(BAD_CONTEXT, 0x3006) \
  X(BAD_DISPLAY, 0x3008) \
  X(BAD_MATCH, 0x3009) \
  X(BAD_PARAMETER, 0x300C)

#define LANEWISE_EGL_CONSTANTS(X) \
  X(PBUFFER_BIT, 0x0001) \
  X(OPENGL_ES3_BIT, 0x0040) \
  X(SURFACE_TYPE, 0x3033) \
  X(NONE, 0x3038) \
  X(RENDERABLE_TYPE, 0x3040) \
  X(EXTENSIONS, 0x3055) \
  X(HEIGHT, 0x3056) \
  X(WIDTH, 0x3057) \
  X(CONTEXT_CLIENT_VERSION, 0x3098) \
  X(OPENGL_ES_API, 0x30A0) \
  X(PLATFORM_DEVICE_EXT, 0x313F) \
  X(PLATFORM_SURFACELESS_MESA, 0x31DD)

// Each stands for egl<name>.
#define LANEWISE_EGL_FUNCTIONS(X) \
  X(GetProcAddress, Procedure(const char*)) \
  X(GetError, Int()) \
  X(QueryString, const char*(Handle, Int)) \
  X(GetDisplay, Handle(Handle)) \
  X(Initialize, Uint(Handle, Int*, Int*)) \
  X(BindAPI, Uint(Uint)) \
  X(ChooseConfig, Uint(Handle, const Int*, Handle*, Int, Int*)) \
  X(CreateContext, Handle(Handle, Handle, Handle, const Int*)) \
  X(DestroyContext, Uint(Handle, Handle)) \
  X(CreatePbufferSurface, Handle(Handle, Handle, const Int*)) \
  X(DestroySurface, Uint(Handle, Handle)) \
  X(MakeCurrent, Uint(Handle, Handle, Handle, Handle))

// A library need not have these.
#define LANEWISE_EGL_EXTENSIONS(X) \
  X(GetPlatformDisplayEXT, Handle(Uint, void*, const Int*)) \
  X(QueryDevicesEXT, Uint(Int, Handle*, Int*)) \
  X(QueryDeviceStringEXT, const char*(Handle, Int))

// Each stands for GL_<name>.
#define LANEWISE_GL_ERRORS(X) \
  X(INVALID_ENUM, 0x0500) \
  X(INVALID_VALUE, 0x0501) \
  X(INVALID_OPERATION, 0x0502) \
  X(OUT_OF_MEMORY, 0x0505) \
  X(CONTEXT_LOST, 0x0507)

#define LANEWISE_GL_CONSTANTS(X) \
  X(MAP_READ_BIT, 0x0001) \
  X(BUFFER_UPDATE_BARRIER_BIT, 0x0200) \
  X(SHADER_STORAGE_BARRIER_BIT, 0x2000) \
  X(VENDOR, 0x1F00) \
  X(RENDERER, 0x1F01) \
  X(VERSION, 0x1F02) \
  X(PROGRAM_BINARY_RETRIEVABLE_HINT, 0x8257) \
  X(MAX_COMPUTE_SHARED_MEMORY_SIZE, 0x8262) \
  X(PROGRAM_BINARY_LENGTH, 0x8741) \
  X(STREAM_READ, 0x88E1) \
  X(STATIC_DRAW, 0x88E4) \
  X(DYNAMIC_COPY, 0x88EA) \
  X(UNIFORM_BUFFER, 0x8A11) \
  X(COMPILE_STATUS, 0x8B81) \
  X(LINK_STATUS, 0x8B82) \
  X(COPY_READ_BUFFER, 0x8F36) \
  X(COPY_WRITE_BUFFER, 0x8F37) \
  X(SHADER_STORAGE_BUFFER, 0x90D2) \
  X(MAX_COMPUTE_SHADER_STORAGE_BLOCKS, 0x90DB) \
  X(MAX_COMBINED_SHADER_STORAGE_BLOCKS, 0x90DC) \
  X(MAX_SHADER_STORAGE_BUFFER_BINDINGS, 0x90DD) \
  X(MAX_SHADER_STORAGE_BLOCK_SIZE, 0x90DE) \
  X(SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT, 0x90DF) \
  X(MAX_COMPUTE_WORK_GROUP_INVOCATIONS, 0x90EB) \
  X(MAX_COMBINED_SHADER_OUTPUT_RESOURCES, 0x8F39) \
  X(COMPUTE_SHADER, 0x91B9) \
  X(MAX_COMPUTE_WORK_GROUP_COUNT, 0x91BE) \
  X(MAX_COMPUTE_WORK_GROUP_SIZE, 0x91BF)

// The same, from desktop OpenGL. NVIDIA's driver answers them in an ES context too.
#define LANEWISE_GL_NVIDIA_CONSTANTS(X) \
  X(GPU_MEMORY_INFO_DEDICATED_VIDMEM_NVX, 0x9047) \
  X(SM_COUNT_NV, 0x933B)

// Each stands for gl<name>.
#define LANEWISE_GL_FUNCTIONS(X) \
  X(GetError, Uint()) \
  X(GetString, const unsigned char*(Uint)) \
  X(GetInteger64v, void(Uint, std::int64_t*)) \
  X(GetIntegeri_v, void(Uint, Uint, Int*)) \
  X(GenBuffers, void(Int, Uint*)) \
  X(DeleteBuffers, void(Int, const Uint*)) \
  X(BindBuffer, void(Uint, Uint)) \
  X(BindBufferRange, void(Uint, Uint, Uint, Size, Size)) \
  X(BufferData, void(Uint, Size, const void*, Uint)) \
  X(BufferSubData, void(Uint, Size, Size, const void*)) \
  X(CopyBufferSubData, void(Uint, Uint, Size, Size, Size)) \
  X(MapBufferRange, void*(Uint, Size, Size, Uint)) \
  X(UnmapBuffer, unsigned char(Uint)) \
  X(CreateShader, Uint(Uint)) \
  X(ShaderSource, void(Uint, Int, const char* const*, const Int*)) \
  X(CompileShader, void(Uint)) \
  X(GetShaderiv, void(Uint, Uint, Int*)) \
  X(GetShaderInfoLog, void(Uint, Int, Int*, char*)) \
  X(DeleteShader, void(Uint)) \
  X(CreateProgram, Uint()) \
  X(AttachShader, void(Uint, Uint)) \
  X(DetachShader, void(Uint, Uint)) \
  X(ProgramParameteri, void(Uint, Uint, Int)) \
  X(LinkProgram, void(Uint)) \
  X(GetProgramiv, void(Uint, Uint, Int*)) \
  X(GetProgramInfoLog, void(Uint, Int, Int*, char*)) \
  X(GetProgramBinary, void(Uint, Int, Int*, Uint*, void*)) \
  X(ProgramBinary, void(Uint, Uint, const void*, Int)) \
  X(UseProgram, void(Uint)) \
  X(DeleteProgram, void(Uint)) \
  X(DispatchCompute, void(Uint, Uint, Uint)) \
  X(MemoryBarrier, void(Uint)) \
  X(Flush, void()) \
  X(Finish, void())
// clang-format on

#define LANEWISE_DEFINE(name, value) inline constexpr Int name = value;
LANEWISE_EGL_ERRORS(LANEWISE_DEFINE)
LANEWISE_EGL_CONSTANTS(LANEWISE_DEFINE)
LANEWISE_GL_ERRORS(LANEWISE_DEFINE)
LANEWISE_GL_CONSTANTS(LANEWISE_DEFINE)
LANEWISE_GL_NVIDIA_CONSTANTS(LANEWISE_DEFINE)
#undef LANEWISE_DEFINE

}  // namespace lanewise::gpu::gl
