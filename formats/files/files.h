#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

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

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using OpenFile = std::unique_ptr<std::FILE, FileCloser>;

/// This and `write_file` leave it to the caller to name the file in an error.
std::string read_file(const std::filesystem::path& path);

/// Writes as PendingFiles does.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Unlike `canonical`, this follows a link to a file that is yet to be made.
std::filesystem::path behind_links(std::filesystem::path path);

}  // namespace headrace
