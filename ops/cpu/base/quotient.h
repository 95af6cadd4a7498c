#pragma once

#include <cstdint>

namespace headrace::cpu {

/// a / b, where neither is negative. A 64-bit division can take as long as a small product.
inline std::int64_t quotient(std::int64_t a, std::int64_t b) {
  if (a < b) return 0;
  if (b == 1) return a;
  return a >> 32 == 0 ? static_cast<std::uint32_t>(a) / static_cast<std::uint32_t>(b) : a / b;
}

inline std::int64_t quotient_up(std::int64_t a, std::int64_t b) {
  return a > 0 ? quotient(a - 1, b) + 1 : 0;
}

}  // namespace headrace::cpu
