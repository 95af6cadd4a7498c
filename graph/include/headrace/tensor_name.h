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
  const auto end = text.end();
  auto digits = end;
  while (digits != text.begin() && static_cast<unsigned char>(digits[-1] - '0') <= 9) --digits;
  if (digits == end || digits == text.begin() || digits[-1] != ':' || end - digits > kMostDigits) {
    return {text, 0};
  }
  int port = *digits - '0';
  for (auto at = digits + 1; at != end; ++at) port = 10 * port + (*at - '0');
  return {std::string_view(text.begin(), digits - 1), port};
}

}  // namespace headrace
