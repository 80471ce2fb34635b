#include "gpu/library.h"

#include <dlfcn.h>

#include <stdexcept>

#include "gpu/fork.h"

namespace lanewise::gpu {

void* load_library(const std::string& path) {
  refuse_if_forked();
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) throw std::runtime_error(dlerror());
  watch_for_forks();
  return library;
}

void* find_function(void* library, const char* name, const std::string& path, const char* api) {
  void* const address = dlsym(library, name);
  if (!address) throw std::runtime_error(path + " has no " + name + ", so it is not " + api);
  return address;
}

}  // namespace lanewise::gpu
