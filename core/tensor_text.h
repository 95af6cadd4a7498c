#pragma once

#include <string>
#include <string_view>

namespace headrace {

/// In double quotes, with `\"`, `\\`, and `\xNN` for each byte that is not printable ASCII.
std::string quoted(std::string_view bytes);

}  // namespace headrace
