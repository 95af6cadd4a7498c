add_executable(headrace_demo demo.cc)
target_link_libraries(headrace_demo PRIVATE headrace fmt::fmt)
target_compile_definitions(headrace_demo PRIVATE EXAMPLES_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
