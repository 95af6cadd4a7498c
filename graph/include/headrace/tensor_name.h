#pragma once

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
  constexpr int kOverflowingWeight = 1'000'000'000;
  int port = 0;
  int weight = 1;
  for (std::size_t i = text.size(); i-- > 0; weight *= 10) {
    const int digit = text[i] - '0';
    if (digit < 0 || digit > 9 || weight == kOverflowingWeight) {
      if (text[i] == ':' && weight > 1) return {{text.data(), i}, port};
      break;
    }
    port += digit * weight;
  }
  return {text, 0};
}

}  // namespace headrace
