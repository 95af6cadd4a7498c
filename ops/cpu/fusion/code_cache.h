#pragma once

#include <cstdint>

// When fused loops are compiled. The policy starts as HEADRACE_COMPILE says: `always`, `never`, or
// by default `auto`.
namespace headrace::cpu {

enum class CompilePolicy : std::uint8_t {
  kWhenItPays,  // once the tile path has lost, or is about to lose, as much time as compiling takes
  kAlways,
  kNever,
};

void set_compile_policy(CompilePolicy policy);

/// While one lives, loops are compiled at once, unless the policy is kNever.
class EagerCompilation {
 public:
  EagerCompilation();
  EagerCompilation(const EagerCompilation&) = delete;
  EagerCompilation& operator=(const EagerCompilation&) = delete;
  ~EagerCompilation();
};

/// Whether this build has LLVM.
bool can_compile();

/// How many loops this process has compiled.
int compiled_loop_count();

}  // namespace headrace::cpu
