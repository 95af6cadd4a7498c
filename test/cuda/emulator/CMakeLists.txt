# The CUDA back end, linked against stand-ins for CUDA's libraries that run kernels on the CPU. It is
# for tests only: HEADRACE_CUDA_MODULE selects it.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(headrace_cuda_emulated MODULE ${sources})
target_link_libraries(headrace_cuda_emulated PRIVATE headrace_cuda_objects ${CMAKE_DL_LIBS})
# A fortified longjmp refuses to change stacks.
target_compile_options(headrace_cuda_emulated PRIVATE -O1 -U_FORTIFY_SOURCE)
target_compile_definitions(headrace_cuda_emulated PRIVATE
  HEADRACE_EMULATOR_COMPILER="${CMAKE_CXX_COMPILER}"
  HEADRACE_EMULATOR_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}"
  HEADRACE_EMULATOR_CACHE="${CMAKE_CURRENT_BINARY_DIR}/kernels")
# Its calls must reach the stand-ins even in a process that has loaded the real libraries.
target_link_options(headrace_cuda_emulated PRIVATE LINKER:--no-undefined LINKER:-Bsymbolic-functions)
