#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

namespace headrace {

/// Without the ASCII white space at either end.
std::string_view stripped(std::string_view text);

/// Quoted, escaped and cut short, for a message.
std::string excerpt(std::string_view text);

/// The rarer spellings that `parse_number` takes.
template <class T>
bool parse_unusual_number(std::string_view text, T& value);

/// Takes only a short decimal without an exponent. Its digits and its power of ten are both exact
/// in T, so their quotient is rounded correctly.
template <class T>
bool parse_short_decimal(std::string_view text, T& value) {
  static constexpr std::array<T, 11> kPowers = {1,   1e1, 1e2, 1e3, 1e4, 1e5,
                                                1e6, 1e7, 1e8, 1e9, 1e10};
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  if (text.size() > kPowers.size()) return false;
  const char* at = text.data();
  const char* end = at + text.size();
  std::int64_t digits = 0;
  const auto take_digits = [&] {
    const char* start = at;
    for (; at != end && *at >= '0' && *at <= '9'; ++at) digits = 10 * digits + (*at - '0');
    return at - start;
  };
  if (take_digits() == 0) return false;
  if (at != end && *at == '.') ++at;
  const auto decimals = take_digits();
  if (at != end || digits > std::int64_t{1} << std::numeric_limits<T>::digits) return false;
  value = static_cast<T>(digits) / kPowers[decimals] * (is_negative ? -1 : 1);
  return true;
}

/// As TensorFlow reads numbers: white space around them and a leading + are allowed, as are
/// hexadecimal floats. A float beyond its range is infinite or zero, but such an integer is
/// refused.
template <class T>
bool parse_number(std::string_view text, T& value) {
  if constexpr (std::is_floating_point_v<T>) {
    if (parse_short_decimal(text, value)) return true;
  }
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.begin(), end, value);
  return (error == std::errc() && stop == end) || parse_unusual_number(text, value);
}

}  // namespace headrace
