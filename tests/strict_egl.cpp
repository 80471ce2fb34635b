// An EGL library over the real one, for a device with no more than OpenGL ES 3.1 promises.
//
// It reports the minimum limits, and fails a call that passes one or lacks a barrier, which
// llvmpipe would forgive. The numbers of strict_number() change what it is and count its objects.
#include <dlfcn.h>

#include <cstdio>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "gpu/gles/declarations.h"

using namespace lanewise::gpu::gl;

namespace {

// Places that a display can come from, beside the devices, which count from 1.
constexpr long kSurfaceless = 100, kDefault = 101;

std::map<std::string, std::int64_t> numbers = {
    {"group", 128},    {"shared", 16 << 10},   {"buffers", 4},
    {"groups", 65535}, {"binding", 128 << 20}, {"alignment", 256},
    {"devices", 1},    {"has platforms", 1},   {"has surfaceless contexts", 1},
};
long last_place, current_place;
std::map<Handle, long> places;  // Of contexts.
Uint error, barriers_owed;

void* library() {
  static void* const real = dlopen("libEGL.so.1", RTLD_NOW | RTLD_LOCAL);
  return real;
}

Procedure find(const char* name) {
  static const auto get =
      reinterpret_cast<Procedure (*)(const char*)>(dlsym(library(), "eglGetProcAddress"));
  return get(name);
}

struct {
#define DECLARE(name, ...) \
  std::add_pointer_t<__VA_ARGS__> name = reinterpret_cast<decltype(name)>(find("egl" #name));
  LANEWISE_EGL_FUNCTIONS(DECLARE)
  LANEWISE_EGL_EXTENSIONS(DECLARE)
#undef DECLARE
} egl;

struct {
#define DECLARE(name, ...) \
  std::add_pointer_t<__VA_ARGS__> name = reinterpret_cast<decltype(name)>(find("gl" #name));
  LANEWISE_GL_FUNCTIONS(DECLARE)
  DECLARE(CreateShaderProgramv, Uint(Uint, Int, const char* const*))
  DECLARE(GetProgramInterfaceiv, void(Uint, Uint, Uint, Int*))
#undef DECLARE
} gl;

bool require(bool holds, const char* rule) {
  if (holds) return true;
  std::fprintf(stderr, "strict_egl: %s\n", rule);
  error = INVALID_OPERATION;
  return false;
}

// Whether the test has asked for this call to fail.
bool fails(const std::string& function, Uint code) {
  if (numbers[function + " failures"] == 0) return false;
  --numbers[function + " failures"];
  error = code;
  return true;
}

Handle display_of(long place) {
  last_place = place;
  if (place == numbers["broken"]) return nullptr;
  return egl.GetPlatformDisplayEXT(PLATFORM_SURFACELESS_MESA, nullptr, nullptr);
}

Uint query_devices(Int, Handle* devices, Int* count) {
  *count = numbers["devices"];
  for (long i = 0; devices && i < *count; ++i) devices[i] = reinterpret_cast<Handle>(i + 1);
  return true;
}

const char* query_device_string(Handle, Int) { return ""; }

Handle get_platform_display(Uint platform, void* native, const Int*) {
  return display_of(platform == PLATFORM_DEVICE_EXT ? reinterpret_cast<long>(native)
                                                    : kSurfaceless);
}

Uint get_error() { return error ? std::exchange(error, 0) : gl.GetError(); }

const unsigned char* get_string(Uint name) {
  const bool pretends = name == RENDERER && current_place == numbers["hardware"];
  return pretends ? reinterpret_cast<const unsigned char*>("Mali-G57") : gl.GetString(name);
}

void get_integer(Uint name, std::int64_t* value) {
  static const std::map<Uint, std::string> lowered = {
      {MAX_COMPUTE_WORK_GROUP_INVOCATIONS, "group"},
      {MAX_COMPUTE_SHARED_MEMORY_SIZE, "shared"},
      {MAX_COMPUTE_SHADER_STORAGE_BLOCKS, "buffers"},
      {MAX_SHADER_STORAGE_BLOCK_SIZE, "binding"},
      {SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT, "alignment"},
  };
  if (!lowered.contains(name)) return gl.GetInteger64v(name, value);
  *value = numbers[lowered.at(name)];
}

void get_indexed(Uint name, Uint, Int* value) {
  *value = numbers[name == MAX_COMPUTE_WORK_GROUP_COUNT ? "groups" : "group"];
}

// No query gives a program's shared memory. So a twin takes all that is over the limit too, and the
// real linker checks the sum.
void shader_source(Uint shader, Int count, const char* const* texts, const Int* lengths) {
  std::int64_t real = 0;
  gl.GetInteger64v(MAX_COMPUTE_SHARED_MEMORY_SIZE, &real);
  const std::string words = std::to_string((real - numbers["shared"]) / 4), entry = "void main() {";
  std::string text = texts[0];
  text.replace(text.find(entry), entry.size(),
               "shared uint ballast[" + words + "]; " + entry +
                   "if (gl_NumWorkGroups.z > 1u) atomicAdd(ballast[gl_NumWorkGroups.z], 1u);");
  if (text.find("SHARED(", text.rfind("KERNEL(")) != text.npos) {
    const char* const changed = text.c_str();
    const Uint twin = gl.CreateShaderProgramv(COMPUTE_SHADER, 1, &changed);
    Int is_linked = 0;
    gl.GetProgramiv(twin, LINK_STATUS, &is_linked);
    gl.DeleteProgram(twin);
    require(is_linked, "too much shared memory, or another fault in the source");
  }
  ++numbers["compiled"];
  gl.ShaderSource(shader, count, texts, lengths);
}

void use_program(Uint program) {
  constexpr Uint kGroupSize = 0x8267, kStorageBlock = 0x92E6, kActiveResources = 0x92F5;
  Int size[3], blocks;
  gl.GetProgramiv(program, kGroupSize, size);
  gl.GetProgramInterfaceiv(program, kStorageBlock, kActiveResources, &blocks);
  require(size[0] * size[1] * size[2] <= numbers["group"], "too many items");
  require(blocks <= numbers["buffers"], "too many buffers");
  gl.UseProgram(program);
}

void bind_range(Uint target, Uint index, Uint buffer, Size start, Size bytes) {
  require(start % numbers["alignment"] == 0, "a binding is not aligned");
  require(bytes <= numbers["binding"], "a binding is too large");
  gl.BindBufferRange(target, index, buffer, start, bytes);
}

void memory_barrier(Uint bits) {
  if (!numbers["drops barriers"]) barriers_owed &= ~bits;
  gl.MemoryBarrier(bits);
}

void dispatch(Uint x, Uint y, Uint z) {
  if (fails("glDispatchCompute", INVALID_OPERATION)) return;
  require(x <= numbers["groups"] && y <= 65535, "too many groups");
  require(!(barriers_owed & SHADER_STORAGE_BARRIER_BIT), "no barrier between launches");
  barriers_owed = SHADER_STORAGE_BARRIER_BIT | BUFFER_UPDATE_BARRIER_BIT;
  gl.DispatchCompute(x, y, z);
}

template <auto& function, class... Arguments>
void transfer(Arguments... arguments) {
  require(!(barriers_owed & BUFFER_UPDATE_BARRIER_BIT), "no barrier before a transfer");
  function(arguments...);
}

// New memory may hold anything, and llvmpipe's is zeros.
void buffer_data(Uint target, Size bytes, const void* data, Uint usage) {
  if (fails("glBufferData", OUT_OF_MEMORY)) return;
  const std::vector<char> poison(data ? 0 : bytes, -1);
  gl.BufferData(target, bytes, data ? data : poison.data(), usage);
}

void gen_buffers(Int count, Uint* names) {
  numbers["live buffers"] += count;
  gl.GenBuffers(count, names);
}

void delete_buffers(Int count, const Uint* names) {
  numbers["live buffers"] -= count;
  gl.DeleteBuffers(count, names);
}

const auto buffer_sub_data = gl.BufferSubData;
const auto copy_buffer_sub_data = gl.CopyBufferSubData;

template <class Function>
Procedure erased(Function* function) {
  return reinterpret_cast<Procedure>(function);
}

}  // namespace

extern "C" {

std::int64_t* strict_number(const char* name) { return &numbers[name]; }

Procedure eglGetProcAddress(const char* name) {
  static const std::map<std::string, Procedure> own = {
      {"eglQueryDevicesEXT", erased(query_devices)},
      {"eglQueryDeviceStringEXT", erased(query_device_string)},
      {"eglGetPlatformDisplayEXT", erased(get_platform_display)},
      {"glGetError", erased(get_error)},
      {"glGetString", erased(get_string)},
      {"glGetInteger64v", erased(get_integer)},
      {"glGetIntegeri_v", erased(get_indexed)},
      {"glShaderSource", erased(shader_source)},
      {"glUseProgram", erased(use_program)},
      {"glBindBufferRange", erased(bind_range)},
      {"glMemoryBarrier", erased(memory_barrier)},
      {"glDispatchCompute", erased(dispatch)},
      {"glBufferSubData", erased(transfer<buffer_sub_data, Uint, Size, Size, const void*>)},
      {"glCopyBufferSubData", erased(transfer<copy_buffer_sub_data, Uint, Uint, Size, Size, Size>)},
      {"glBufferData", erased(buffer_data)},
      {"glGenBuffers", erased(gen_buffers)},
      {"glDeleteBuffers", erased(delete_buffers)},
  };
  return own.contains(name) ? own.at(name) : find(name);
}

const char* eglQueryString(Handle display, Int name) {
  const char* const real = egl.QueryString(display, name);
  return numbers[display ? "has surfaceless contexts" : "has platforms"] ? real : nullptr;
}

Handle eglGetDisplay(Handle) { return display_of(kDefault); }

Handle eglCreateContext(Handle display, Handle config, Handle shared, const Int* attributes) {
  const Handle context = egl.CreateContext(display, config, shared, attributes);
  places[context] = last_place;
  ++numbers["live contexts"];
  return context;
}

Uint eglDestroyContext(Handle display, Handle context) {
  --numbers["live contexts"];
  return egl.DestroyContext(display, context);
}

Uint eglMakeCurrent(Handle display, Handle draw, Handle read, Handle context) {
  if (context && !draw && !numbers["has surfaceless contexts"]) return false;
  numbers["place"] = current_place = places[context];
  return egl.MakeCurrent(display, draw, read, context);
}

// The rest are found in the real library, which this one is linked to.
}
