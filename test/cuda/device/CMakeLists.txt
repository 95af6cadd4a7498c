# Tests that run kernels. They are registered twice: as Gpu.*, which are skipped where there is no
# GPU, and as EmulatedGpu.*, which run on the CPU and say nothing about a real one.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(headrace_gpu_tests ${sources})
target_link_libraries(headrace_gpu_tests PRIVATE headrace_test_support ${CMAKE_DL_LIBS})
add_dependencies(headrace_gpu_tests headrace_cuda headrace_cuda_emulated)

set(cache HEADRACE_CACHE_DIR=set:${CMAKE_CURRENT_BINARY_DIR})
gtest_discover_tests(headrace_gpu_tests TEST_PREFIX Gpu. DISCOVERY_MODE PRE_TEST
  PROPERTIES TIMEOUT 300 ENVIRONMENT HEADRACE_CUDA_MODULE=$<TARGET_FILE:headrace_cuda>
             ENVIRONMENT_MODIFICATION ${cache}/cubins)
gtest_discover_tests(headrace_gpu_tests TEST_PREFIX EmulatedGpu. DISCOVERY_MODE PRE_TEST
  PROPERTIES TIMEOUT 300 ENVIRONMENT HEADRACE_CUDA_MODULE=$<TARGET_FILE:headrace_cuda_emulated>
             ENVIRONMENT_MODIFICATION ${cache}/emulated)
