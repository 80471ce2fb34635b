#include "gpu/gles/context.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <thread>

namespace lanewise::gpu::gl {
namespace {

// Nothing tells how large a buffer may be, and drivers have kept its size in an int.
constexpr Index kMaxAllocation = (Index{1} << 31) - 256;
// The specification allows a driver to ask for this alignment, and kernels need no less than 32.
constexpr Index kBindingAlignment = 256;

std::string text_of(const Gl& gl, Uint name) {
  const unsigned char* text = gl.GetString(name);
  return text ? reinterpret_cast<const char*>(text) : "";
}

// Zero if the driver does not know the name.
Index number_of(const Gl& gl, Uint name) {
  std::int64_t value = 0;
  gl.GetInteger64v(name, &value);
  return gl.GetError() ? 0 : value;
}

Index along_first_axis(const Gl& gl, Uint name) {
  Int value = 0;
  gl.GetIntegeri_v(name, 0, &value);
  gl.check("glGetIntegeri_v");
  return value;
}

bool is_software(const std::string& renderer) {
  const auto names = {"llvmpipe", "softpipe", "SwiftShader", "Basic Render Driver"};
  return std::ranges::any_of(names,
                             [&](auto name) { return renderer.find(name) != renderer.npos; });
}

// Throws if the context has no compute shaders.
Properties describe(const Gl& gl) {
  const std::string name = text_of(gl, RENDERER), vendor = text_of(gl, VENDOR);
  const std::string version = text_of(gl, VERSION);
  int major = 0, minor = 0;
  if (std::sscanf(version.c_str(), "OpenGL ES %d.%d", &major, &minor) != 2 ||
      std::pair(major, minor) < std::pair(3, 1)) {
    throw std::runtime_error(name + " has " + version + ", and 3.1 is needed");
  }
  const auto number = [&](Uint what) { return number_of(gl, what); };
  const bool is_cpu = is_software(name), is_nvidia = vendor.starts_with("NVIDIA");
  const Index own_memory = is_nvidia ? number(GPU_MEMORY_INFO_DEDICATED_VIDMEM_NVX) << 10 : 0;
  const Index memory = own_memory ? own_memory : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const Index max_allocation = std::min(memory / 2, kMaxAllocation);
  return {
      .name = name,
      .vendor = vendor,
      .driver = version,
      .kind = is_cpu ? "cpu" : "gpu",
      .compute_units = is_cpu      ? std::thread::hardware_concurrency()
                       : is_nvidia ? number(SM_COUNT_NV)
                                   : 0,
      .memory = memory,
      .max_allocation = max_allocation,
      .max_group = std::min(number(MAX_COMPUTE_WORK_GROUP_INVOCATIONS),
                            along_first_axis(gl, MAX_COMPUTE_WORK_GROUP_SIZE)),
      .local_memory = number(MAX_COMPUTE_SHARED_MEMORY_SIZE),
      .max_buffers = std::min({number(MAX_COMPUTE_SHADER_STORAGE_BLOCKS),
                               number(MAX_COMBINED_SHADER_STORAGE_BLOCKS),
                               number(MAX_SHADER_STORAGE_BUFFER_BINDINGS),
                               number(MAX_COMBINED_SHADER_OUTPUT_RESOURCES)}),
      .max_binding = std::min(number(MAX_SHADER_STORAGE_BLOCK_SIZE), max_allocation),
      .binding_alignment =
          std::max(number(SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT), kBindingAlignment),
      .shares_memory = !own_memory,
      .nvidia_generation = 0,
      .has_float64 = false,
      .has_int64 = false,
  };
}

}  // namespace

bool has_extension(const char* list, const std::string& name) {
  return list && (' ' + std::string(list) + ' ').find(' ' + name + ' ') != std::string::npos;
}

// The display is never terminated: the application may be using it too.
Context::Handles::~Handles() {
  if (!context) return;
  egl.MakeCurrent(display, nullptr, nullptr, nullptr);
  if (surface) egl.DestroySurface(display, surface);
  egl.DestroyContext(display, context);
}

Context::Context(const Egl& egl, Handle display)
    : handles_{egl, display},
      gl(open()),
      properties(describe(gl)),
      max_groups_across(along_first_axis(gl, MAX_COMPUTE_WORK_GROUP_COUNT)) {}

Gl Context::open() {
  auto& [egl, display, context, surface] = handles_;
  egl.require(egl.Initialize(display, nullptr, nullptr), "eglInitialize");
  egl.require(egl.BindAPI(OPENGL_ES_API), "eglBindAPI");
  const bool needs_surface =
      !has_extension(egl.QueryString(display, EXTENSIONS), "EGL_KHR_surfaceless_context");

  const Int wanted[] = {RENDERABLE_TYPE, OPENGL_ES3_BIT, SURFACE_TYPE,
                        needs_surface ? PBUFFER_BIT : 0, NONE};
  Handle config = nullptr;
  Int count = 0;
  egl.require(egl.ChooseConfig(display, wanted, &config, 1, &count), "eglChooseConfig");
  if (count == 0) throw std::runtime_error("it has no OpenGL ES 3");

  const Int version[] = {CONTEXT_CLIENT_VERSION, 3, NONE};  // Gives the latest 3.x.
  context = egl.require(egl.CreateContext(display, config, nullptr, version), "eglCreateContext");
  if (needs_surface) {
    const Int size[] = {WIDTH, 1, HEIGHT, 1, NONE};
    surface =
        egl.require(egl.CreatePbufferSurface(display, config, size), "eglCreatePbufferSurface");
  }
  make_current();
  return Gl(egl);
}

void Context::make_current() const {
  const auto& [egl, display, context, surface] = handles_;
  egl.require(egl.MakeCurrent(display, surface, surface, context), "eglMakeCurrent");
}

}  // namespace lanewise::gpu::gl
