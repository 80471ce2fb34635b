// An EGL library and the OpenGL ES behind it, loaded at run time.
#pragma once

#include <string>
#include <type_traits>

#include "gpu/gles/declarations.h"

namespace lanewise::gpu::gl {

#define LANEWISE_DECLARE(name, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;

struct Egl {
  // Throws if the library or one of its functions is missing.
  explicit Egl(const std::string& path);

  // Throws with the name of the error, unless `result` of the function says that it succeeded.
  template <class T>
  T require(T result, const char* function) const {
    if (!result) fail(function);
    return result;
  }
  [[noreturn]] void fail(const char* function) const;

  void* library;
  LANEWISE_EGL_FUNCTIONS(LANEWISE_DECLARE)
  LANEWISE_EGL_EXTENSIONS(LANEWISE_DECLARE)
};

// These act on the context that is current, and a failure shows only in the next check().
struct Gl {
  // Throws if a function is missing.
  explicit Gl(const Egl& egl);

  // Throws OutOfMemory or std::runtime_error if any call since the last check has failed.
  void check(const char* function) const;

  LANEWISE_GL_FUNCTIONS(LANEWISE_DECLARE)
};

#undef LANEWISE_DECLARE

}  // namespace lanewise::gpu::gl
