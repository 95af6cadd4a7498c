#include "ops/data/number_text.h"

#include <cstdint>
#include <limits>

#include <fmt/format.h>

namespace headrace {
namespace {

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// For a number beyond the range of its type, whether it is too small rather than too large.
bool is_tiny(std::string_view digits, std::chars_format format) {
  long double wide = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), wide, format).ec == std::errc())
    return wide < 1;
  return digits.find('-') != std::string_view::npos;  // which can only be the exponent's sign
}

template <class T>
bool parse_magnitude(std::string_view text, T& value) {
  const bool is_hex = take_prefix(text, "0x") || take_prefix(text, "0X");
  if (text.starts_with('-') || (is_hex && text.find_first_of("nN") != std::string_view::npos))
    return false;
  const auto format = is_hex ? std::chars_format::hex : std::chars_format::general;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.begin(), end, value, format);
  if (error == std::errc::result_out_of_range)
    value = is_tiny(text, format) ? 0 : std::numeric_limits<T>::infinity();
  return error != std::errc::invalid_argument && stop == end;
}

}  // namespace

std::string_view stripped(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kMostBytes = 60;
  std::string result = "'";
  for (const unsigned char c : text.substr(0, kMostBytes)) {
    result += c >= ' ' && c <= '~' ? fmt::format("{:c}", c) : fmt::format("\\x{:02x}", c);
  }
  return result + (text.size() > kMostBytes ? "...'" : "'");
}

template <class T>
bool parse_unusual_number(std::string_view text, T& value) {
  text = stripped(text);
  if (take_prefix(text, "+") && text.starts_with('-')) return false;
  if constexpr (std::is_integral_v<T>) {
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.begin(), end, value);
    return error == std::errc() && stop == end;
  } else {
    const bool is_negative = take_prefix(text, "-");
    if (!parse_magnitude(text, value)) return false;
    if (is_negative) value = -value;
    return true;
  }
}

template bool parse_unusual_number(std::string_view, float&);
template bool parse_unusual_number(std::string_view, double&);
template bool parse_unusual_number(std::string_view, std::int32_t&);
template bool parse_unusual_number(std::string_view, std::int64_t&);
template bool parse_unusual_number(std::string_view, std::uint32_t&);
template bool parse_unusual_number(std::string_view, std::uint64_t&);

}  // namespace headrace
