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
else()
  set(for_size -Os)
endif()

file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
file(GLOB_RECURSE shared_sources CONFIGURE_DEPENDS cpp/forms/*.cpp cpp/gpu/*.cpp cpp/runtime/*.cpp)
file(GLOB lane_sources CONFIGURE_DEPENDS cpp/targets/lanes/*.cpp)

# These run only while a call is scheduled, so they are built for size.
set(schedule_bindings ${PROJECT_SOURCE_DIR}/cpp/bindings/gpu.cpp
                      ${PROJECT_SOURCE_DIR}/cpp/bindings/steps.cpp)
list(REMOVE_ITEM binding_sources ${schedule_bindings})
add_library(schedule_bindings OBJECT ${schedule_bindings})
set_target_properties(schedule_bindings PROPERTIES UNITY_BUILD ON)
target_compile_options(schedule_bindings PRIVATE ${for_size})
target_link_libraries(schedule_bindings PRIVATE pybind11::headers Python::Module)

pybind11_add_module(_native ${binding_sources} ${shared_sources})
# As one file, because pybind11 takes longer to compile than most that use it.
set_target_properties(_native PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${binding_sources} PROPERTIES UNITY_GROUP bindings)
# The time of these is all the driver's.
file(GLOB gles_sources cpp/gpu/gles/*.cpp)
set_source_files_properties(${gles_sources} PROPERTIES COMPILE_OPTIONS "${for_size}")
target_link_libraries(_native PRIVATE schedule_bindings Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS _native DESTINATION lanewise)

# Kernels throw nothing, and the tables would take room in the wheel.
set(no_unwinding -fno-exceptions -fno-asynchronous-unwind-tables -fno-unwind-tables)

# Compiles the kernels over cpp/simd/<name>.h, for each of LANES and with the compiler FLAGS.
function(add_cpu_target name)
  cmake_parse_arguments(PARSE_ARGV 1 target "" "" "LANES;FLAGS")
  set(listed "")
  foreach(lane IN LISTS target_LANES)
    string(REGEX MATCH "[0-9]+" bits ${lane})
    string(COMPARE EQUAL ${lane} float${bits} is_float)
    string(REPLACE "std::float32_t" float type "std::${lane}_t")
    string(REPLACE "std::float64_t" double type ${type})
    # As one file, because the intrinsics' header takes as long to read as some kernels to compile.
    add_library(${name}_${lane} OBJECT ${lane_sources})
    set_target_properties(${name}_${lane} PROPERTIES UNITY_BUILD ON)
    # Integer lanes wrap, as NumPy's integers do.
    target_compile_options(${name}_${lane} PRIVATE ${target_FLAGS} ${no_unwinding} -fwrapv)
    if(name STREQUAL portable OR NOT lane STREQUAL float32)
      target_compile_options(${name}_${lane} PRIVATE ${for_rare_kernels})
    endif()
    target_compile_definitions(
      ${name}_${lane} PRIVATE LANEWISE_TARGET=${name}::${lane} LANEWISE_TARGET_HEADER="simd/${name}.h"
      LANEWISE_LANE=${type} LANEWISE_LANE_BITS=${bits} LANEWISE_LANE_IS_FLOAT=${is_float})
    target_link_libraries(_native PRIVATE ${name}_${lane})
    string(APPEND listed "LANEWISE_LANE(${lane})")
  endforeach()

  add_library(${name} OBJECT cpp/targets/target.cpp)
  # A cast that saturates is vectorized only if its comparisons may raise flags out of turn.
  target_compile_options(${name} PRIVATE ${target_FLAGS} ${no_unwinding} -fno-trapping-math)
  target_compile_definitions(${name} PRIVATE LANEWISE_TARGET=${name} "LANEWISE_LANES=${listed}")
  target_link_libraries(_native PRIVATE ${name})
  string(TOUPPER ${name} upper_name)
  set_property(SOURCE cpp/runtime/dispatch.cpp APPEND
               PROPERTY COMPILE_DEFINITIONS LANEWISE_HAS_${upper_name})
endfunction()

set(wide_lanes float32 float64 int32 int64)
set(all_lanes ${wide_lanes} int16 uint16 int8 uint8)
set(architecture ${CMAKE_SYSTEM_PROCESSOR})
if(CMAKE_OSX_ARCHITECTURES)
  set(architecture ${CMAKE_OSX_ARCHITECTURES})
endif()
if(architecture MATCHES "^(x86_64|amd64|AMD64)$" AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # These cores reorder instructions themselves, and code in its plain order compresses 5% better.
  # Copying blocks to save a well-predicted jump costs another 5%.
  add_compile_options(-fno-schedule-insns2 -fno-thread-jumps)
  # Peeling each loop's first test costs 8% of the size, which only float32 repays.
  set(for_rare_kernels -fno-tree-ch)
endif()
add_cpu_target(portable LANES ${wide_lanes})
if(architecture MATCHES "^(aarch64|arm64)$")
  add_cpu_target(neon LANES ${all_lanes})
elseif(architecture MATCHES "^(x86_64|amd64|AMD64)$")
  set(avx2_flags -mavx2 -mfma -mf16c)
  add_cpu_target(avx2 LANES ${all_lanes} FLAGS ${avx2_flags})
  add_cpu_target(avx512 LANES ${all_lanes}
                 FLAGS ${avx2_flags} -mbmi2 -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()
