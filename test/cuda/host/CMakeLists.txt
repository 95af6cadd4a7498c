# Tests of the CUDA back end that need its toolkit, but no GPU.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(headrace_cuda_tests ${sources} ../../cli/program.cc)
target_link_libraries(headrace_cuda_tests PRIVATE headrace_test_support headrace_cuda_objects
                                                  $<TARGET_PROPERTY:headrace_cuda,LINK_LIBRARIES>)
target_compile_definitions(headrace_cuda_tests PRIVATE HEADRACE_PROGRAM="$<TARGET_FILE:headrace_program>")
add_dependencies(headrace_cuda_tests headrace_program)
gtest_discover_tests(headrace_cuda_tests DISCOVERY_MODE PRE_TEST
  PROPERTIES TIMEOUT 300 ENVIRONMENT HEADRACE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cubins)
