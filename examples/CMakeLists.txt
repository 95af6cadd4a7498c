# It links only the layers that it needs, which takes half the time that the whole library does.
get_property(layers GLOBAL PROPERTY headrace_layer_targets)
list(FILTER layers EXCLUDE REGEX "_extras$|_workbench$")
add_executable(headrace_demo demo.cc demo_subset.cc)
target_link_libraries(headrace_demo PRIVATE ${layers} headrace_settings)
target_compile_definitions(headrace_demo PRIVATE EXAMPLES_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

# The tests build these as a project of their own, against the installed package. They are listed
# here only so that they are linted.
add_library(headrace_example_plugins OBJECT EXCLUDE_FROM_ALL plugins/fuse_mul_add.cc plugins/square_to_mul.cc)
target_link_libraries(headrace_example_plugins PRIVATE headrace)
set_target_properties(headrace_example_plugins PROPERTIES UNITY_BUILD OFF)
