# A project of its own: copy this folder anywhere. docs/guide/write-a-pass.md says how to build it.
cmake_minimum_required(VERSION 3.25)
project(headrace_plugins LANGUAGES CXX)
find_package(headrace REQUIRED)

foreach(plugin square_to_mul fuse_mul_add)
  add_library(${plugin} MODULE ${plugin}.cc)
  target_link_libraries(${plugin} PRIVATE headrace::headrace)
endforeach()
