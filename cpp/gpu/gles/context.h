// An OpenGL ES 3.1 context that draws nowhere.
#pragma once

#include "gpu/device.h"
#include "gpu/gles/driver.h"

namespace lanewise::gpu::gl {

// Whether a list such as EGL_EXTENSIONS has this name. The list may be null.
bool has_extension(const char* list, const std::string& name);

// Only one thread may use it.
class Context {
 public:
  // Leaves it current. Throws if the display has no such context to give.
  Context(const Egl& egl, Handle display);

  void make_current() const;

 private:
  // Apart, so that a constructor that throws still destroys them.
  struct Handles {
    ~Handles();

    const Egl egl;
    const Handle display;
    Handle context = nullptr, surface = nullptr;
  } handles_;

  Gl open();

 public:
  const Gl gl;
  const Properties properties;
  const Index max_groups_across;  // Along the first axis of a launch.
};

}  // namespace lanewise::gpu::gl
