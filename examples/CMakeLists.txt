add_executable(headrace_demo demo.cc)
target_link_libraries(headrace_demo PRIVATE headrace fmt::fmt)
target_compile_definitions(headrace_demo PRIVATE EXAMPLES_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

# The tests build these as a project of their own, against the installed package. They are listed
# here only so that they are linted.
add_library(headrace_example_plugins OBJECT EXCLUDE_FROM_ALL plugins/fuse_mul_add.cc plugins/square_to_mul.cc)
target_link_libraries(headrace_example_plugins PRIVATE headrace)
set_target_properties(headrace_example_plugins PROPERTIES UNITY_BUILD OFF)
