# One target per folder, with its family folders, but WITHOUT those that are targets of their own.
# A layer sees the headers of the layers that it USES, and of those that they use; its LIBRARIES
# stay private. The `layers` test checks the includes against these lists.
#
# A VECTORIZED layer has loops that need -O3, and is compiled again for a wheel's AVX-512 library.
# The files and folders among its EXTRAS go to a second target, which the demo does without.
function(headrace_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "VECTORIZED" "" "USES;LIBRARIES;WITHOUT;EXTRAS")
  string(REPLACE "/" "_" target headrace_${folder})
  file(GLOB_RECURSE sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${folder}/*.cc)
  foreach(inner IN LISTS layer_WITHOUT)
    list(FILTER sources EXCLUDE REGEX "^${folder}/${inner}/")
  endforeach()
  if(layer_EXTRAS)
    list(JOIN layer_EXTRAS "|" names)
    set(extras ${sources})
    list(FILTER extras INCLUDE REGEX "^${folder}/(${names})[/.]")
    list(REMOVE_ITEM sources ${extras})
    headrace_layer_objects(${target}_extras ${extras})
  endif()
  headrace_layer_objects(${target} ${sources})
  list(JOIN layer_USES "," uses)
  set_property(GLOBAL APPEND PROPERTY headrace_layer_uses "${folder}=${uses}")
endfunction()

# Called by headrace_layer, whose arguments it reads.
function(headrace_layer_objects target)
  add_library(${target} OBJECT ${ARGN})
  target_link_libraries(${target} PRIVATE headrace_settings ${layer_LIBRARIES})
  if(layer_VECTORIZED)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O3>)
    set_property(GLOBAL APPEND PROPERTY headrace_vectorized_targets ${target})
  endif()
  if(folder IN_LIST HEADRACE_QUICK_LAYERS)
    target_compile_options(${target} PRIVATE -O0)
    set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  endif()
  if(HEADRACE_FUZZ)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
    if(layer_VECTORIZED)  # tracing each comparison of each element would slow kernels many times
      target_compile_options(${target} PRIVATE -fno-sanitize-coverage=trace-cmp)
    endif()
  endif()
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/include)
    target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/${folder}/include)
  endif()
  foreach(used IN LISTS layer_USES)
    string(REPLACE "/" "_" used headrace_${used})
    target_link_libraries(${target} PUBLIC ${used})
  endforeach()
  set_property(GLOBAL APPEND PROPERTY headrace_layer_targets ${target})
endfunction()

# Compiles a target's files in `count` units. A file's unit follows from its name, so adding one
# recompiles no other unit.
function(headrace_units target count)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME)
    string(MD5 hash ${name})
    string(SUBSTRING ${hash} 0 6 hash)
    math(EXPR unit "0x${hash} % ${count}")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()

# The one shared library, made of these layers.
function(headrace_library name)
  add_library(${name} SHARED)
  target_link_libraries(${name} PRIVATE ${ARGN})
  target_compile_features(${name} PUBLIC cxx_std_20)
  file(GLOB public_folders ${PROJECT_SOURCE_DIR}/*/include)
  foreach(folder IN LISTS public_folders)
    target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${folder}>)
  endforeach()
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic-functions LINKER:--exclude-libs,ALL
                                      LINKER:--gc-sections)
  if(NOT HEADRACE_SANITIZE)  # a sanitizer's runtime is in the program
    target_link_options(${name} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()
