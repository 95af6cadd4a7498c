# How all of our own code is compiled.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# Most of a file's time goes on its headers, so compiling a layer's files together is much faster.
# Names that are private to a file must therefore differ within a layer.
option(CMAKE_UNITY_BUILD "Compile the files of a folder together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")  # but see VECTORIZED
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_program(HEADRACE_CCACHE ccache)
if(HEADRACE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let another checkout of the same code use the cache too.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
                                  ${HEADRACE_CCACHE})
endif()

add_library(headrace_settings INTERFACE)
target_include_directories(headrace_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(headrace_settings INTERFACE EIGEN_FAST_MATH=0 EIGEN_DONT_PARALLELIZE)
target_compile_options(headrace_settings INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>  # GCC 12 trips over its own AVX-512 headers
  # Clang lacks `GCC ivdep`, and blames its callers for what libstdc++ 12's stable_sort uses.
  "$<$<CXX_COMPILER_ID:Clang>:-Wno-unknown-pragmas;-Wno-deprecated-declarations>"
  -march=${HEADRACE_ARCH}
  -ffp-contract=off                    # an FMA only where one is written
  -fno-math-errno -fno-trapping-math   # lets sqrt, floor and selects vectorize; changes no value
  -fwrapv                              # integer kernels wrap, as TensorFlow's do
  -fno-strict-aliasing                 # kernels that only move elements treat them as integers
  -fno-semantic-interposition)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  target_compile_options(headrace_settings INTERFACE -mprefer-vector-width=512)
endif()
