#pragma once

#include <string>
#include <string_view>

namespace headrace {

/// Snappy's raw format, in which some checkpoints' indices are. Throws if it is damaged.
std::string uncompress_snappy(std::string_view bytes);

}  // namespace headrace
