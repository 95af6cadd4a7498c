#include "core/baseline/instruction_sets.h"

#include <cstring>

namespace {

// A template's code could be merged with a copy that was compiled for a newer processor.
char complaint[1024];  // NOLINT(modernize-avoid-c-arrays)

void append(const char* text) {
  std::strncat(complaint, text, sizeof complaint - std::strlen(complaint) - 1);
}

[[maybe_unused]] void note_lack(const char* name) {
  append(complaint[0] == '\0' ? "this build needs instruction sets that the processor lacks: "
                              : ", ");
  append(name);
}

}  // namespace

const char* headrace_instruction_set_complaint() {
  complaint[0] = '\0';
#define HEADRACE_NEED(name) \
  __builtin_cpu_init();     \
  if (__builtin_cpu_supports(name) == 0) note_lack(name);
#include "needed_instruction_sets.inc"
  if (complaint[0] == '\0') return nullptr;
  append(". Build it on this machine, or for a baseline that it has, with -DHEADRACE_ARCH");
  return complaint;
}

bool headrace_can_run_avx512_kernels() {
  bool has_all = true;
#undef HEADRACE_NEED
#define HEADRACE_NEED(name) \
  __builtin_cpu_init();     \
  has_all &= __builtin_cpu_supports(name) != 0;
#include "avx512_instruction_sets.inc"
  return has_all;
}
