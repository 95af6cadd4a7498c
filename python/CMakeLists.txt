find_package(Python 3.11 COMPONENTS Interpreter Development.Module NumPy)
if(NOT Python_FOUND)
  message(FATAL_ERROR "The Python package needs Python 3.11 or later, with its headers and NumPy. "
                      "On Debian or Ubuntu:\n  sudo apt-get install python3-dev\n")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_ROOT)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN headrace ${sources})
# nanobind's own sources are not ours to merge or to lint.
get_directory_property(nanobind_targets BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM nanobind_targets _native)
set_target_properties(${nanobind_targets} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(_native PRIVATE headrace_cli Python::NumPy nlohmann_json::nlohmann_json)
target_compile_definitions(_native PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")

# It declares functions of the C library again.
set_source_files_properties(native/allocator.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Loading `_native` on too old a processor would end the process, so this is asked first.
add_library(headrace_processor_check MODULE $<TARGET_OBJECTS:headrace_baseline>)
set_target_properties(headrace_processor_check PROPERTIES LINKER_LANGUAGE CXX)
add_dependencies(_native headrace_processor_check)

if(HEADRACE_CUDA)
  add_dependencies(_native headrace_cuda)
endif()

if(SKBUILD)
  set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/lib)
  install(TARGETS _native headrace_processor_check LIBRARY DESTINATION headrace)
  if(HEADRACE_ALSO_AVX512)
    # A copy of the module there finds the library beside it first.
    set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/lib")
    install(TARGETS _native LIBRARY DESTINATION headrace/avx512)
    add_dependencies(_native headrace_avx512)
  endif()
else()
  # The build folder gets a package that can be imported in place, of links to the Python files.
  set(package ${CMAKE_CURRENT_BINARY_DIR}/headrace)
  set_target_properties(_native headrace_processor_check PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package}/data/_tensorflow)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/headrace
       headrace/*.py headrace/*.pyi headrace/py.typed)
  foreach(file IN LISTS files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/headrace/${file} ${package}/${file} SYMBOLIC)
  endforeach()
endif()
