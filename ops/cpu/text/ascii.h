#pragma once

#include <string_view>

namespace headrace::cpu {

/// It has no early exit, so that the loop is vectorized.
inline bool is_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const char byte : text) bits |= static_cast<unsigned char>(byte);
  return bits < 0x80;
}

}  // namespace headrace::cpu
