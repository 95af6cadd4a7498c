#pragma once

#include <cstddef>
#include <string_view>

namespace headrace {

/// The port of a control edge.
inline constexpr int kControlPort = -1;

struct TensorName {
  std::string_view node;
  int port = 0;
  bool operator==(const TensorName& other) const = default;
};

/// Splits "node", "node:3" or "^node". It never fails or allocates: text that is not a name
/// becomes a node name that no graph has.
constexpr TensorName parse_tensor_name(std::string_view text) noexcept {
  if (text.starts_with('^')) return {text.substr(1), kControlPort};
  constexpr std::ptrdiff_t kMostDigits = 9;  // more could overflow
  const char* const end = text.data() + text.size();
  unsigned port = 0;
  unsigned weight = 1;
  for (const char* at = end; at != text.data(); weight *= 10) {
    const unsigned digit = static_cast<unsigned char>(*--at) - unsigned{'0'};
    if (digit > 9) {
      if (*at != ':' || end - at == 1 || end - at > kMostDigits + 1) break;
      return {std::string_view(text.data(), at), static_cast<int>(port)};
    }
    port += digit * weight;
  }
  return {text, 0};
}

}  // namespace headrace
