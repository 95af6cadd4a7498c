# Shows that check_layers.cmake finds each kind of wrong include, also deep in a family folder.
cmake_minimum_required(VERSION 3.25)

set(plants
  "passes/algebra/planted.cc|\"executor/plan.h\""
  "passes/cleanup/planted.cc|\"graph/storage/census.h\""
  "passes/nn/planted.cc|\"core/fail.h\""
  "passes/support/planted.h|\"ops/shapes/schemas.h\""
  "ops/array/planted.h|\"ops/cpu/base/kernels.h\""
  "ops/cpu/math/planted.cc|\"ops/cuda/runtime/gpu.h\""
  "datasets/stages/planted.cc|<oneapi/tbb.h>"
  "formats/hr/planted.cc|<headrace/session.h>"
  "graph/include/headrace/planted.h|<fmt/format.h>")

file(REMOVE_RECURSE ${SCRATCH})
string(REGEX MATCHALL "(^|\\|)[a-z]+=" folders "${LAYERS}")
foreach(folder IN LISTS folders)
  string(REGEX MATCH "[a-z]+" folder "${folder}")
  file(COPY ${ROOT}/${folder} DESTINATION ${SCRATCH})
endforeach()
foreach(plant IN LISTS plants)
  string(REGEX MATCH "(.*)\\|(.*)" ignored "${plant}")
  file(WRITE ${SCRATCH}/${CMAKE_MATCH_1} "#include ${CMAKE_MATCH_2}\n")
endforeach()

execute_process(COMMAND ${CMAKE_COMMAND} -DROOT=${SCRATCH} -DLAYERS=${LAYERS}
                        -P ${CMAKE_CURRENT_LIST_DIR}/check_layers.cmake ERROR_VARIABLE complaints)
foreach(plant IN LISTS plants)
  string(REGEX REPLACE "\\|.*" "" file "${plant}")
  if(NOT complaints MATCHES "${file} may not have")
    message(SEND_ERROR "not caught: ${plant}")
  endif()
endforeach()
file(REMOVE_RECURSE ${SCRATCH})
