#include "gpu/gles/kernel.h"

#include <cstring>

#include "runtime/scratch.h"

namespace lanewise::gpu::gl {
namespace {

constexpr Index kMaxLogBytes = 16 << 10;
// A std140 block is a whole number of these.
constexpr Index kBlockAlignment = 16;

std::string log_of(decltype(Gl::GetShaderInfoLog) get, Uint name) {
  std::string log(kMaxLogBytes, 0);
  Int length = 0;
  get(name, kMaxLogBytes, &length, log.data());
  return log.substr(0, length);
}

}  // namespace

Program::Program(Worker& worker, const Context& context)
    : worker_(worker), context_(context), name_(context.gl.CreateProgram()) {}

Program::~Program() {
  worker_.leave([&gl = context_.gl, name = name_] { gl.DeleteProgram(name); });
}

void Program::compile(const std::string& source) const {
  const Gl& gl = context_.gl;
  const Uint shader = gl.CreateShader(COMPUTE_SHADER);
  const char* const text = source.c_str();
  gl.ShaderSource(shader, 1, &text, nullptr);
  gl.CompileShader(shader);
  gl.AttachShader(name_, shader);
  gl.DeleteShader(shader);  // It lasts while it is attached.
  Int is_compiled = 0;
  gl.GetShaderiv(shader, COMPILE_STATUS, &is_compiled);
  gl.check("glCompileShader");
  if (!is_compiled) {
    throw std::runtime_error("OpenGL ES: glCompileShader failed\n" +
                             log_of(gl.GetShaderInfoLog, shader));
  }
  gl.ProgramParameteri(name_, PROGRAM_BINARY_RETRIEVABLE_HINT, true);
  gl.LinkProgram(name_);
  gl.DetachShader(name_, shader);
  require_linked("glLinkProgram");
}

// A binary starts with its format.
void Program::load(const std::string& binary) const {
  Uint format;
  if (binary.size() <= sizeof format) throw std::runtime_error("OpenGL ES: an empty binary");
  std::memcpy(&format, binary.data(), sizeof format);
  context_.gl.ProgramBinary(name_, format, &binary[sizeof format], binary.size() - sizeof format);
  require_linked("glProgramBinary");
}

std::string Program::binary() const {
  std::string binary;
  worker_.call([&] {
    const Gl& gl = context_.gl;
    Int length = 0;
    gl.GetProgramiv(name_, PROGRAM_BINARY_LENGTH, &length);
    if (length > 0) {
      Uint format = 0;
      binary.resize(sizeof format + length);
      gl.GetProgramBinary(name_, length, &length, &format, &binary[sizeof format]);
      binary.resize(sizeof format + length);
      std::memcpy(binary.data(), &format, sizeof format);
    }
    gl.check("glGetProgramBinary");
  });
  return binary;
}

void Program::require_linked(const char* function) const {
  const Gl& gl = context_.gl;
  Int is_linked = 0;
  gl.GetProgramiv(name_, LINK_STATUS, &is_linked);
  gl.check(function);
  if (is_linked) return;
  throw std::runtime_error("OpenGL ES: " + std::string(function) + " failed\n" +
                           log_of(gl.GetProgramInfoLog, name_));
}

LaunchPtr Program::prepare(std::vector<Binding> bindings, const std::string& values, Index groups,
                           Index) const {
  return std::make_shared<Dispatch>(shared_from_this(), std::move(bindings), values, groups);
}

Dispatch::Dispatch(std::shared_ptr<const Program> program, std::vector<Binding> bindings,
                   const std::string& values, Index groups)
    : program_(std::move(program)), bindings_(std::move(bindings)), groups_(groups) {
  const Int launch[4] = {static_cast<Int>(groups)};
  values_.assign(reinterpret_cast<const char*>(launch), sizeof launch).append(values);
  values_.resize(round_up(std::ssize(values_), kBlockAlignment));
}

Dispatch::~Dispatch() {
  if (block_) program_->worker_.leave([block = block_.release()] { delete block; });
}

void Dispatch::run(std::span<const Memory> slots) {
  const Context& context = program_->context_;
  const Gl& gl = context.gl;
  const Index bytes = std::ssize(values_);
  if (!block_) block_ = std::make_unique<BufferObject>(gl, bytes, values_.data(), STATIC_DRAW);
  block_->bind(UNIFORM_BUFFER, 0, 0, bytes);
  for (Uint i = 0; const auto [slot, start] : bindings_) {
    to_buffer(slots[slot]).bind(SHADER_STORAGE_BUFFER, i++, start, context.properties.max_binding);
  }
  gl.UseProgram(program_->name_);
  // The pool hands memory from one launch to the next, so any two may depend on each other.
  gl.MemoryBarrier(SHADER_STORAGE_BARRIER_BIT);
  // Groups that one axis cannot hold go in rows, and the kernel drops those that fill the last.
  const Index rows = ceil_div(groups_, context.max_groups_across);
  if (rows > 0) gl.DispatchCompute(ceil_div(groups_, rows), rows, 1);
  gl.check("glDispatchCompute");
}

}  // namespace lanewise::gpu::gl
