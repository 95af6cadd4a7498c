#pragma once

#include <cfenv>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace headrace {

/// While this lives, the thread rounds to nearest, keeps subnormals and traps nothing. A caller may
/// come with any mode: TensorFlow's threads flush subnormals, and a new thread inherits that.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    if (was_default_) return;
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if (!was_default_) std::fesetenv(&callers_);
  }

 private:
  /// One instruction, where saving and setting the whole environment takes hundreds of cycles.
  static bool is_known_to_be_default() {
#ifdef __x86_64__
    return (_mm_getcsr() & ~_MM_EXCEPT_MASK) == _MM_MASK_MASK;
#else
    return false;
#endif
  }

  const bool was_default_ = is_known_to_be_default();
  std::fenv_t callers_;
};

}  // namespace headrace
