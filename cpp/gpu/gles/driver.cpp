#include "gpu/gles/driver.h"

#include <dlfcn.h>

#include "gpu/device.h"
#include "gpu/library.h"

namespace lanewise::gpu::gl {
namespace {

std::string name_of(Int code) {
  switch (code) {
#define LANEWISE_CASE(name, value) \
  case value:                      \
    return "EGL_" #name;
    LANEWISE_EGL_ERRORS(LANEWISE_CASE)
#undef LANEWISE_CASE
#define LANEWISE_CASE(name, value) \
  case value:                      \
    return "GL_" #name;
    LANEWISE_GL_ERRORS(LANEWISE_CASE)
#undef LANEWISE_CASE
  }
  return "error " + std::to_string(code);
}

// Before EGL 1.5, eglGetProcAddress need give only extensions.
void* find_gl_function(const Egl& egl, const char* name) {
  if (const Procedure address = egl.GetProcAddress(name)) return reinterpret_cast<void*>(address);
  if (void* const address = dlsym(egl.library, name)) return address;
  return find_function(load_library("libGLESv2.so.2"), name, "libGLESv2.so.2", "OpenGL ES 3.1");
}

}  // namespace

Egl::Egl(const std::string& path) : library(load_library(path)) {
#define LANEWISE_RESOLVE(name, ...) \
  name = reinterpret_cast<decltype(name)>(find_function(library, "egl" #name, path, "EGL 1.4"));
  LANEWISE_EGL_FUNCTIONS(LANEWISE_RESOLVE)
#undef LANEWISE_RESOLVE
#define LANEWISE_RESOLVE(name, ...) \
  name = reinterpret_cast<decltype(name)>(GetProcAddress("egl" #name));
  LANEWISE_EGL_EXTENSIONS(LANEWISE_RESOLVE)
#undef LANEWISE_RESOLVE
}

void Egl::fail(const char* function) const {
  throw std::runtime_error(std::string(function) + " failed with " + name_of(GetError()));
}

Gl::Gl(const Egl& egl) {
#define LANEWISE_RESOLVE(name, ...) \
  name = reinterpret_cast<decltype(name)>(find_gl_function(egl, "gl" #name));
  LANEWISE_GL_FUNCTIONS(LANEWISE_RESOLVE)
#undef LANEWISE_RESOLVE
}

void Gl::check(const char* function) const {
  const Int code = GetError();
  if (!code) return;
  // A driver may keep a flag for each kind of error, and a lost context never runs out of them.
  constexpr int kKinds = 8;
  for (int i = 0; i < kKinds && GetError(); ++i) continue;
  const std::string cause = std::string(function) + " failed with " + name_of(code);
  if (code == OUT_OF_MEMORY) throw OutOfMemory("the device is out of memory: " + cause);
  throw std::runtime_error("OpenGL ES: " + cause);
}

}  // namespace lanewise::gpu::gl
