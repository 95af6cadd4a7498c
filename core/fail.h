#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <headrace/error.h>

namespace headrace {

[[noreturn, gnu::cold]] void throw_error(ErrorCode code, fmt::string_view format,
                                         fmt::format_args args);

template <class Format>
fmt::string_view text_of_format(const Format& format) {
#if FMT_VERSION >= 100000
  return format.get();
#else
  return format;
#endif
}

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw_error(code, text_of_format(format), fmt::make_format_args(args...));
}

/// Fails with kInvalidArgument, by far the most common code.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(ErrorCode::kInvalidArgument, text_of_format(format), fmt::make_format_args(args...));
}

/// For use in a `catch (...)`: rethrows whatever was caught as an Error inside `context`.
[[noreturn, gnu::cold]] void rethrow_in(std::string_view context);

/// "; did you mean 'x'?" for the candidate nearest to `name`, or "" if none is near: within
/// `most_edits`, or by default within half of the name's length.
std::string did_you_mean(std::string_view name, const std::vector<std::string>& candidates,
                         std::size_t most_edits = 0);

}  // namespace headrace
