#pragma once

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

namespace headrace::cpu {

/// While this lives, and if it is on, the thread takes subnormals for zero. Intel's cores spend
/// over a hundred cycles on each product that meets one. Other architectures are left as they are.
class FlushedSubnormals {
 public:
  explicit FlushedSubnormals(bool is_on) : is_on_(is_on) { set(true); }
  FlushedSubnormals(const FlushedSubnormals&) = delete;
  FlushedSubnormals& operator=(const FlushedSubnormals&) = delete;
  ~FlushedSubnormals() { set(false); }

 private:
  void set([[maybe_unused]] bool flushes) const {
    if (!is_on_) return;
#ifdef __x86_64__
    constexpr unsigned kBits = _MM_FLUSH_ZERO_MASK | _MM_DENORMALS_ZERO_MASK;
    _mm_setcsr(flushes ? _mm_getcsr() | kBits : _mm_getcsr() & ~kBits);
#endif
  }

  bool is_on_;
};

}  // namespace headrace::cpu
