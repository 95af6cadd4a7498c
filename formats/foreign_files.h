#pragma once

#include <filesystem>

namespace headrace {

/// Throws if the file is a model of a kind that we do not read, with the line that converts it.
void refuse_foreign_file(const std::filesystem::path& path);

}  // namespace headrace
