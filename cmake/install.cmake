# The library, its public headers and `find_package(headrace)`. In a wheel they go inside the package.
include(CMakePackageConfigHelpers)

if(SKBUILD)
  set(root headrace)
else()
  set(root .)
  set_target_properties(headrace_program PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
  install(TARGETS headrace_program RUNTIME DESTINATION bin)
endif()

install(TARGETS headrace EXPORT headrace LIBRARY DESTINATION ${root}/lib INCLUDES DESTINATION ${root}/include)
set(library_folders lib)
if(HEADRACE_ALSO_AVX512)
  install(TARGETS headrace_avx512 LIBRARY DESTINATION ${root}/avx512)
  list(APPEND library_folders avx512)
endif()
if(HEADRACE_CUDA)
  # Beside a wheel, NVIDIA's own packages may have the libraries.
  set_target_properties(headrace_cuda PROPERTIES INSTALL_RPATH
                        "$ORIGIN;$ORIGIN/../../nvidia/cu${CUDAToolkit_VERSION_MAJOR}/lib;${CUDAToolkit_LIBRARY_DIR}")
  foreach(folder IN LISTS library_folders)
    install(TARGETS headrace_cuda LIBRARY DESTINATION ${root}/${folder})
  endforeach()
endif()
file(GLOB public_folders ${PROJECT_SOURCE_DIR}/*/include/headrace)
install(DIRECTORY ${public_folders} DESTINATION ${root}/include)

cmake_path(SET config_folder NORMALIZE ${root}/lib/cmake/headrace)
install(EXPORT headrace NAMESPACE headrace:: FILE headraceConfig.cmake DESTINATION ${config_folder})
write_basic_package_version_file(headraceConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/headraceConfigVersion.cmake DESTINATION ${config_folder})
