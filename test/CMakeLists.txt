# What all test programs share.
file(GLOB support CONFIGURE_DEPENDS support/*.cc ops/recorded_cases.cc)
list(FILTER support EXCLUDE REGEX "/allocations.cc$")  # it replaces `operator new`
add_library(headrace_test_support STATIC ${support})
target_link_libraries(headrace_test_support PUBLIC headrace headrace_settings GTest::gmock_main
                                                   nlohmann_json::nlohmann_json rapidcheck)
target_compile_options(headrace_test_support PUBLIC -O0)  # tests compile in far more time than they run
target_compile_definitions(headrace_test_support PUBLIC HEADRACE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "^(cuda|fuzz|stress)/")  # programs of their own
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM sources ${support})
add_executable(headrace_tests ${sources})
target_link_libraries(headrace_tests PRIVATE headrace_test_support ZLIB::ZLIB)
target_compile_definitions(headrace_tests PRIVATE HEADRACE_PROGRAM="$<TARGET_FILE:headrace_program>")
headrace_units(headrace_tests 12)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # It takes an Expr, which holds a pointer, for a reference to the temporaries that made it.
  target_compile_options(headrace_tests PRIVATE -Wno-dangling-reference)
endif()
add_dependencies(headrace_tests headrace_program)

include(GoogleTest)
gtest_discover_tests(headrace_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)

get_property(layers GLOBAL PROPERTY headrace_layer_uses)
list(JOIN layers "|" layers)
add_test(NAME layers COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DLAYERS=${layers}
                             -P ${CMAKE_CURRENT_SOURCE_DIR}/check_layers.cmake)
add_test(NAME layers_catch_planted_includes
         COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DLAYERS=${layers}
                 -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/planted -P ${CMAKE_CURRENT_SOURCE_DIR}/plant_includes.cmake)
add_test(NAME demo COMMAND headrace_demo)
add_subdirectory(fuzz)
target_link_libraries(fuzz_run PRIVATE headrace_test_support)
add_subdirectory(stress)

if(HEADRACE_CUDA)
  add_subdirectory(cuda/host)
  add_subdirectory(cuda/emulator)
  add_subdirectory(cuda/device)
endif()
