# The CUDA back end: a module of its own, which the library loads on first use. All of its device code
# is compiled at run time by NVRTC, so only the toolkit's headers and libraries are needed here.
if(HEADRACE_CUDA)
  find_package(CUDAToolkit 12.8 QUIET)  # the first whose runtime loads a cubin
  if(NOT CUDAToolkit_FOUND)
    message(STATUS "No CUDA toolkit of version 12.8 or later was found: building for the CPU only")
    set(HEADRACE_CUDA OFF)
  endif()
endif()
if(NOT HEADRACE_CUDA)
  return()
endif()

file(GLOB_RECURSE device_sources CONFIGURE_DEPENDS ops/cuda/*.cuh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${device_sources})
set(embedded "")
foreach(file IN LISTS device_sources)
  cmake_path(GET file STEM name)
  file(READ ${file} text)
  string(APPEND embedded "{\"${name}\", R\"cuda(${text})cuda\"},\n")
endforeach()
file(CONFIGURE OUTPUT cuda/device_sources.inc CONTENT "@embedded@" @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ops/cuda/*.cc)
add_library(headrace_cuda_objects OBJECT ${sources})
set_target_properties(headrace_cuda_objects PROPERTIES UNITY_BUILD_BATCH_SIZE 8)
target_compile_options(headrace_cuda_objects PRIVATE -O2)  # a short run waits for this code
target_include_directories(headrace_cuda_objects SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS}
                                                 PRIVATE ${PROJECT_BINARY_DIR}/cuda)
target_link_libraries(headrace_cuda_objects PUBLIC headrace headrace_settings)

# cuBLAS and cuDNN are loaded when a graph first needs them, so neither is linked.
target_link_libraries(headrace_cuda_objects PUBLIC ${CMAKE_DL_LIBS})
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})  # new in cuDNN 9
if(CUDNN_INCLUDE_DIR)
  target_include_directories(headrace_cuda_objects SYSTEM PUBLIC ${CUDNN_INCLUDE_DIR})
  target_compile_definitions(headrace_cuda_objects PUBLIC HEADRACE_CUDNN)
else()
  message(STATUS "cuDNN 9 was not found: convolutions will run on the CPU")
endif()
set_property(GLOBAL APPEND PROPERTY headrace_layer_uses "ops/cuda=ops")

add_library(headrace_cuda MODULE)
target_link_libraries(headrace_cuda PRIVATE headrace_cuda_objects CUDA::cudart CUDA::nvrtc)
target_link_options(headrace_cuda PRIVATE LINKER:--no-undefined)
add_dependencies(headrace_program headrace_cuda)
