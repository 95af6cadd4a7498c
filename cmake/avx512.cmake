# For a wheel: the library once more, with its vectorized layers compiled for AVX-512. It has the
# same name in another folder, so a plugin that was linked to either works with the one in use.
if(NOT HEADRACE_ALSO_AVX512)
  return()
endif()

add_library(headrace_avx512_settings INTERFACE)
target_compile_options(headrace_avx512_settings INTERFACE ${avx512_flags} -mtune=icelake-server)

get_property(layers GLOBAL PROPERTY headrace_layer_targets)
get_property(vectorized GLOBAL PROPERTY headrace_vectorized_targets)
if(HEADRACE_LLVM)
  list(APPEND vectorized headrace_ops_cpu_llvm)  # it shares the kernels' headers
endif()
foreach(layer IN LISTS vectorized)
  add_library(${layer}_avx512 OBJECT)
  foreach(name IN ITEMS SOURCES COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES LINK_LIBRARIES
                        INTERFACE_LINK_LIBRARIES UNITY_BUILD_MODE)
    get_target_property(value ${layer} ${name})
    if(value)
      set_property(TARGET ${layer}_avx512 PROPERTY ${name} ${value})
    endif()
  endforeach()
  target_link_libraries(${layer}_avx512 PRIVATE headrace_avx512_settings)
  list(TRANSFORM layers REPLACE "^${layer}$" ${layer}_avx512)
endforeach()

headrace_library(headrace_avx512 ${layers})
set_target_properties(headrace_avx512 PROPERTIES OUTPUT_NAME headrace
                                                 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/avx512)
