# A check that the processor has the instruction sets that the build uses. It must run before any
# other code of ours, and so is compiled for the oldest processors, apart from the library.
add_library(headrace_baseline OBJECT core/baseline/instruction_sets.cc)
target_include_directories(headrace_baseline PUBLIC ${PROJECT_SOURCE_DIR})
add_library(headrace_program_start OBJECT core/baseline/program_start.cc)
target_link_libraries(headrace_program_start PUBLIC headrace_baseline)
# It also runs before a sanitizer's runtime has started.
target_compile_options(headrace_baseline PRIVATE -fno-sanitize=all)
target_compile_options(headrace_program_start PRIVATE -fno-sanitize=all)
target_include_directories(headrace_baseline PRIVATE ${PROJECT_BINARY_DIR}/generated)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  target_compile_options(headrace_baseline PRIVATE -march=x86-64)
  target_compile_options(headrace_program_start PRIVATE -march=x86-64)
endif()

# Writes a line HEADRACE_NEED("name") for each instruction set that the compiler's flags allow.
function(headrace_list_instruction_sets file)
  set(needed "")
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${ARGN} -dM -E -x c++ /dev/null OUTPUT_VARIABLE macros)
    foreach(name IN ITEMS sse3 ssse3 sse4.1 sse4.2 sse4a popcnt avx avx2 fma bmi bmi2 gfni avx512f
                 avx512vl avx512bw avx512dq avx512cd avx512ifma avx512vbmi avx512vbmi2 avx512vnni
                 avx512bitalg avx512vpopcntdq avx512bf16 avx512fp16)
      string(TOUPPER "__${name}__ " macro)
      string(REPLACE "." "_" macro ${macro})
      if(macros MATCHES "#define ${macro}")
        string(APPEND needed "HEADRACE_NEED(\"${name}\")\n")
      endif()
    endforeach()
  endif()
  file(CONFIGURE OUTPUT generated/${file} CONTENT "${needed}")
endfunction()

# With VNNI, which integer products need, and which all but the first processors with AVX-512 have.
set(avx512_flags -march=x86-64-v4 -mavx512vnni)
headrace_list_instruction_sets(needed_instruction_sets.inc -march=${HEADRACE_ARCH})
headrace_list_instruction_sets(avx512_instruction_sets.inc ${avx512_flags})
