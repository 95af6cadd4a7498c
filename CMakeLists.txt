cmake_minimum_required(VERSION 3.25...3.31)
project(headrace VERSION 0.2.0 LANGUAGES CXX)

set(HEADRACE_ARCH native CACHE STRING "The instruction set to build for: native, or a baseline such as x86-64-v3")
option(HEADRACE_ALSO_AVX512 "For a wheel: add kernels for AVX-512, which Python chooses where they can run" OFF)
option(HEADRACE_LLVM "Compile fused loops with LLVM, if it is found" ON)
option(HEADRACE_CUDA "Build the CUDA back end, if the toolkit is found" ON)
option(HEADRACE_DEVELOPMENT "Build the tests, benchmarks and examples" OFF)
option(HEADRACE_PYTHON "Build the Python package, for the interpreter in Python_EXECUTABLE" OFF)
set(HEADRACE_SANITIZE "" CACHE STRING "With Clang: address (which adds undefined and leak) or thread")
set(HEADRACE_QUICK_LAYERS "" CACHE STRING "Layers, such as passes or ops/cpu, to compile file by file and without optimization")
option(HEADRACE_FUZZ "With Clang: build the fuzzers" OFF)

include(cmake/settings.cmake)
include(cmake/sanitizers.cmake)
include(cmake/dependencies.cmake)
include(cmake/llvm.cmake)
include(cmake/layers.cmake)
include(cmake/instruction_sets.cmake)

headrace_layer(core VECTORIZED WITHOUT baseline LIBRARIES Eigen3::Eigen isal)
headrace_layer(graph USES core LIBRARIES Boost::headers)
headrace_layer(ops WITHOUT cpu cuda USES graph)
headrace_layer(ops/cpu VECTORIZED WITHOUT llvm USES ops
               EXTRAS domain_registry data image text sparse ragged linalg gradients cells quantization
               LIBRARIES Eigen3::Eigen sleef farmhash highwayhash re2 ICU::uc JPEG::JPEG PNG::PNG GIF::GIF webp webpdemux)
if(HEADRACE_LLVM)
  headrace_layer(ops/cpu/llvm USES ops/cpu LIBRARIES llvm)
else()
  target_compile_definitions(headrace_ops_cpu PRIVATE HEADRACE_WITHOUT_LLVM)
endif()
headrace_layer(passes USES ops LIBRARIES ${CMAKE_DL_LIBS})
headrace_layer(executor USES ops LIBRARIES TBB::tbb)
headrace_layer(datasets USES ops LIBRARIES ZLIB::ZLIB)
headrace_layer(formats USES ops LIBRARIES protobuf::libprotobuf snappy
               EXTRAS formats common_ops dot_writer files/overwrites foreign_files graph_edits npy
                      graph_def onnx saved_model tf1_flow)
headrace_layer(session USES ops/cpu passes executor datasets formats EXTRAS saved_model)
headrace_layer(workbench USES session LIBRARIES nlohmann_json::nlohmann_json Boost::headers)
# Reports are not hot, and JSON is slow to compile with optimization.
target_compile_options(headrace_workbench PRIVATE $<IF:$<CONFIG:Release>,-O1,-O0>)

# It fills four billion inputs.
set_source_files_properties(workbench/prove/bit_patterns.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# These take long and seldom change, so they are compiled apart from their folders.
set_source_files_properties(ops/elementwise/formula.cc ops/cpu/gemm/gemm_panel.cc ops/cpu/elementwise/loops.cc
                            ops/cpu/linalg/eigen_kernels.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# These declare what the other files of their folders define.
set_source_files_properties(ops/registry.cc ops/cpu/registry.cc ops/cpu/domain_registry.cc ops/image/image_ops.cc
                            ops/cpu/image/image_kernels.cc ops/cpu/sparse/sparse_kernels.cc ops/cpu/text/text_kernels.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# The one file that includes oneTBB, and so must be hidden from ThreadSanitizer.
set_source_files_properties(executor/arena.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_OPTIONS -fno-sanitize=thread)
set_source_files_properties(ops/elementwise/formula.cc PROPERTIES COMPILE_OPTIONS -O0)  # each formula runs once

headrace_units(headrace_ops 6)
headrace_units(headrace_ops_cpu 6)
headrace_units(headrace_ops_cpu_extras 4)
headrace_units(headrace_passes 4)
headrace_units(headrace_workbench 4)
headrace_units(headrace_datasets 4)
headrace_units(headrace_formats_extras 5)

protobuf_generate(TARGET headrace_formats_extras
                  PROTOS formats/graph_def/graph_def.proto formats/saved_model/saved_model.proto formats/onnx/onnx.proto
                  IMPORT_DIRS . ${Protobuf_INCLUDE_DIRS})
set_source_files_properties(${PROJECT_BINARY_DIR}/formats/graph_def/graph_def.pb.cc
                            ${PROJECT_BINARY_DIR}/formats/saved_model/saved_model.pb.cc
                            ${PROJECT_BINARY_DIR}/formats/onnx/onnx.pb.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(headrace_formats_extras SYSTEM PRIVATE ${PROJECT_BINARY_DIR})

include(cmake/pages.cmake)

get_property(layers GLOBAL PROPERTY headrace_layer_targets)
headrace_library(headrace ${layers})
include(cmake/avx512.cmake)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
list(FILTER cli_sources EXCLUDE REGEX "/main.cc$")
add_library(headrace_cli STATIC ${cli_sources})
target_link_libraries(headrace_cli PUBLIC headrace headrace_settings
                                   PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
# Nothing here is hot, and its two libraries are slow to compile with optimization.
target_compile_options(headrace_cli PRIVATE $<IF:$<CONFIG:Release>,-O1,-O0>)
target_compile_definitions(headrace_cli PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")

add_executable(headrace_program cli/main.cc)
target_link_libraries(headrace_program PRIVATE headrace_cli headrace_baseline headrace_program_start)
set_target_properties(headrace_program PROPERTIES OUTPUT_NAME headrace)

include(cmake/cuda.cmake)
include(cmake/install.cmake)

if(HEADRACE_PYTHON)
  add_subdirectory(python)
endif()

if(HEADRACE_DEVELOPMENT)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(bench)
  add_subdirectory(test)
endif()
