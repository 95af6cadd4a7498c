#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/fail.h"

namespace headrace {

/// Puts the path in front of any error.
template <class Action>
auto with_file(const std::filesystem::path& path, const Action& action) {
  try {
    return action();
  } catch (...) {
    rethrow_in(path.string());
  }
}

std::string read_file(const std::filesystem::path& path);

/// Writes beside `path` and then renames, so that the file appears whole or not at all.
void write_file(const std::filesystem::path& path, std::string_view bytes);

struct FileContent {
  std::filesystem::path path;
  std::string bytes;
};

/// The same, but none is renamed until all are written. Errors name the file.
void write_files(const std::vector<FileContent>& files);

}  // namespace headrace
