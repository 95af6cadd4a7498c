#pragma once

/// Null if the processor has every instruction set that the build uses, and otherwise a message
/// that names those that it lacks. It may be called before anything has been initialized.
extern "C" [[gnu::visibility("default")]] const char* headrace_instruction_set_complaint();

extern "C" [[gnu::visibility("default")]] bool headrace_can_run_avx512_kernels();
