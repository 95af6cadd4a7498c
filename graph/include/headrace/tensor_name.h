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
  const auto is_digit = [](char c) { return static_cast<unsigned char>(c - '0') <= 9; };
  if (text.size() < 2 || !is_digit(end[-1])) return {text, 0};
  // Nearly every port has one or two digits, which need no loop.
  if (end[-2] == ':') return {std::string_view(text.begin(), end - 2), end[-1] - '0'};
  if (text.size() < 3 || !is_digit(end[-2])) return {text, 0};
  if (end[-3] == ':') {
    return {std::string_view(text.begin(), end - 3), 10 * (end[-2] - '0') + (end[-1] - '0')};
  }
  auto digits = end - 2;
  while (digits != text.begin() && is_digit(digits[-1])) --digits;
  if (digits == text.begin() || digits[-1] != ':' || end - digits > kMostDigits) {
    return {text, 0};
  }
  int port = *digits - '0';
  for (auto at = digits + 1; at != end; ++at) port = 10 * port + (*at - '0');
  return {std::string_view(text.begin(), digits - 1), port};
}

}  // namespace headrace
