cmake_minimum_required(VERSION 3.20)
project(lanewise LANGUAGES CXX)

option(LANEWISE_WERROR "Treat compiler warnings as errors" OFF)
option(LANEWISE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimization could carry one target's instructions into code that all CPUs run.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

include_directories(cpp)
# Kernels fuse a multiply and an add only where they say so, which keeps a loop and its tail alike.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno)
# Packing a tile's arguments into vectors loads fields that were just stored one by one, and such a
# load waits for every earlier store to reach the cache.
add_compile_options(-fno-tree-slp-vectorize)
if(LANEWISE_WERROR)
  add_compile_options(-Werror)
endif()
if(LANEWISE_SANITIZE)
  add_compile_definitions(LANEWISE_SANITIZE)
  add_compile_options(-Og -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB_RECURSE shared_sources CONFIGURE_DEPENDS
     cpp/bindings/*.cpp cpp/forms/*.cpp cpp/gpu/*.cpp cpp/runtime/*.cpp)
file(GLOB target_sources CONFIGURE_DEPENDS cpp/targets/*.cpp)

pybind11_add_module(_native ${shared_sources})
target_link_libraries(_native PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS _native DESTINATION lanewise)

# Compiles the kernels over cpp/simd/<name>.h, with the compiler flags that follow the name.
function(add_cpu_target name)
  add_library(${name} OBJECT ${target_sources})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_compile_definitions(
    ${name} PRIVATE LANEWISE_TARGET=${name} LANEWISE_TARGET_HEADER="simd/${name}.h")
  target_link_libraries(_native PRIVATE ${name})
  string(TOUPPER ${name} upper_name)
  set_property(SOURCE cpp/runtime/dispatch.cpp APPEND
               PROPERTY COMPILE_DEFINITIONS LANEWISE_HAS_${upper_name})
endfunction()

add_cpu_target(portable)
set(architecture ${CMAKE_SYSTEM_PROCESSOR})
if(CMAKE_OSX_ARCHITECTURES)
  set(architecture ${CMAKE_OSX_ARCHITECTURES})
endif()
if(architecture MATCHES "^(aarch64|arm64)$")
  add_cpu_target(neon)
elseif(architecture MATCHES "^(x86_64|amd64|AMD64)$")
  set(avx2_flags -mavx2 -mfma -mf16c)
  add_cpu_target(avx2 ${avx2_flags})
  add_cpu_target(avx512 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()
