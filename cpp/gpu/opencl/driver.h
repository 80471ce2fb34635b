// An OpenCL library, loaded at run time. Its functions throw where the originals return a code.
// They take turns, and each device has a Driver to itself, so that none waits for another.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <type_traits>
#include <utility>

#include "gpu/opencl/declarations.h"
#include "gpu/opencl/turns.h"

namespace lanewise::gpu::cl {

// Throws OutOfMemory or std::runtime_error, naming the function and the code.
[[noreturn]] void fail(const char* function, Int code, const std::string& detail = {});

template <class Signature>
struct Function;

template <class Result, class... Parameters>
struct Function<Result(Parameters...)> {
  const char* name;
  Turns& turns;
  Result (*address)(Parameters...) = nullptr;

  Result unchecked(Parameters... arguments) const {
    return turns.take([&] { return address(arguments...); });
  }

  // A function that makes an object takes a place for its code last, which callers leave out.
  template <class... Arguments>
  auto operator()(Arguments... arguments) const {
    if constexpr (std::is_same_v<Result, Int>) {
      if (const Int code = unchecked(arguments...)) fail(name, code);
    } else {
      Int code = 0;
      const Result result = unchecked(arguments..., &code);
      if (code) fail(name, code);
      return result;
    }
  }
};

class Driver {
  Turns turns_;

 public:
  // Throws if the library or one of its functions is missing.
  explicit Driver(const std::string& path);

#define LANEWISE_DECLARE(name, ...) Function<__VA_ARGS__> name{"cl" #name, turns_};
  LANEWISE_CL_FUNCTIONS(LANEWISE_DECLARE)
#undef LANEWISE_DECLARE

  // Destructors cannot throw, so the failure of a release waits for report_failed_release().
  template <class T>
  struct Release {
    const Driver* driver;
    const Function<Int(T)>* function;

    void operator()(T object) const noexcept {
      if (!driver->may_release()) return;
      function->turns.leave(
          [*this, object] { driver->note_release(function->name, function->address(object)); });
    }
  };
  template <class T>
  using Owned = std::unique_ptr<std::remove_pointer_t<T>, Release<T>>;

  template <class T>
  Owned<T> own(T object, const Function<Int(T)>& release) const {
    return {object, {this, &release}};
  }

  void report_failed_release() const;

 private:
  static bool may_release() noexcept;
  void note_release(const char* function, Int code) const noexcept;

  mutable std::mutex mutex_;
  mutable std::pair<const char*, Int> failed_release_{};  // The function and its code.
};

template <class T>
using Owned = Driver::Owned<T>;

// Asks one of the clGet...Info functions, whose last three arguments are left out.
template <class T, class Getter, class... Subject>
T query(const Getter& get, Subject... subject) {
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    Size size = 0;
    get(subject..., 0, nullptr, &size);
    value.resize(size);
    if (size > 0) get(subject..., size, value.data(), nullptr);
    // Some vendors pad their names with spaces.
    value.erase(value.find_last_not_of(std::string("\0 \n", 3)) + 1);
  } else {
    get(subject..., sizeof value, &value, nullptr);
  }
  return value;
}

}  // namespace lanewise::gpu::cl
