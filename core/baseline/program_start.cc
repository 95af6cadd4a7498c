#include <cstdio>

#include <unistd.h>

#include "core/baseline/instruction_sets.h"

namespace {

void refuse_older_processor() {
  const char* complaint = headrace_instruction_set_complaint();
  if (!complaint) return;
  dprintf(STDERR_FILENO, "headrace: %s\n", complaint);
  _exit(2);
}

// Only this section runs before the initializers of the shared libraries.
[[gnu::section(".preinit_array"), gnu::used]] void (*const kFirstCall)() = refuse_older_processor;

}  // namespace
