// Loads a driver's library. It stays loaded for good, since drivers start threads.
#pragma once

#include <string>

namespace lanewise::gpu {

// Both throw if what is asked for is missing.
void* load_library(const std::string& path);
void* find_function(void* library, const char* name, const std::string& path, const char* api);

}  // namespace lanewise::gpu
