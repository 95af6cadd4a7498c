# LLVM compiles fused loops. It is linked statically with its symbols hidden, which starts faster
# than the shared library and cannot clash with the LLVM inside TensorFlow.
if(NOT HEADRACE_LLVM)
  return()
endif()
find_program(HEADRACE_LLVM_CONFIG NAMES llvm-config llvm-config-21 llvm-config-20 llvm-config-19 llvm-config-18
                                        llvm-config-17 llvm-config-16 llvm-config-15 llvm-config-14)

function(headrace_ask_llvm variable)
  execute_process(COMMAND ${HEADRACE_LLVM_CONFIG} --link-static ${ARGN} OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()

headrace_ask_llvm(llvm_headers --includedir)
headrace_ask_llvm(llvm_archives --libfiles orcjit native)
headrace_ask_llvm(llvm_system_libraries --system-libs)
if(NOT llvm_archives OR NOT EXISTS ${llvm_headers}/llvm-c/LLJIT.h)
  message(WARNING "LLVM was not found, so fused regions will run on tiles, which is slower. On "
                  "Debian or Ubuntu:\n  sudo apt-get install llvm-dev libzstd-dev\n")
  set(HEADRACE_LLVM OFF)
  return()
endif()
# These serve parts of LLVM that we do not link.
list(FILTER llvm_system_libraries EXCLUDE REGEX "z3|xml2")
if(llvm_system_libraries MATCHES zstd)
  # Debian's llvm-dev does not bring it along, and the link would fail only at the end of the build.
  find_library(HEADRACE_ZSTD zstd)
  if(NOT HEADRACE_ZSTD)
    message(FATAL_ERROR "This LLVM needs zstd. On Debian or Ubuntu:\n  sudo apt-get install libzstd-dev\n")
  endif()
  list(TRANSFORM llvm_system_libraries REPLACE "^-lzstd$" ${HEADRACE_ZSTD})
endif()

add_library(llvm INTERFACE IMPORTED)
target_include_directories(llvm INTERFACE ${llvm_headers})
target_link_libraries(llvm INTERFACE ${llvm_archives} ${llvm_system_libraries})
headrace_ask_llvm(llvm_version --version)
if(llvm_version VERSION_GREATER_EQUAL 21)
  # In archives from a newer assembler, GNU ld 2.44 relaxes the push of an address into a call of it.
  target_link_options(llvm INTERFACE LINKER:--no-relax)
endif()
