#pragma once

#include <cerrno>
#include <string_view>
#include <system_error>

#include "core/fail.h"

namespace headrace {

inline std::error_code last_error() { return {errno, std::generic_category()}; }

/// `action` is a verb, such as "read".
[[noreturn]] inline void fail_to(std::string_view action, std::error_code error) {
  fail(error == std::errc::no_such_file_or_directory ? ErrorCode::kNotFound : ErrorCode::kIo,
       "cannot {} it: {}", action, error.message());
}

}  // namespace headrace
