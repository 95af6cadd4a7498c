#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace headrace {

std::string read_file(const std::filesystem::path& path);

/// Writes beside `path` and then renames, so that the file appears whole or not at all.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace headrace
