#include "formats/files.h"

#include <atomic>
#include <cerrno>
#include <fstream>
#include <sstream>

#include <unistd.h>

#include "core/fail.h"

namespace headrace {
namespace {

[[noreturn]] void fail_to(std::string_view action, std::error_code error) {
  fail(error == std::errc::no_such_file_or_directory ? ErrorCode::kNotFound : ErrorCode::kIo,
       "cannot {} it: {}", action, error.message());
}

std::error_code last_error() { return {errno, std::generic_category()}; }

}  // namespace

std::string read_file(const std::filesystem::path& path) {
  std::error_code ignored;
  if (is_directory(path, ignored)) fail_to("read", std::make_error_code(std::errc::is_a_directory));
  const std::ifstream file(path, std::ios::binary);
  if (!file) fail_to("read", last_error());
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  static std::atomic<int> count = 0;
  const std::filesystem::path partial =
      path.parent_path() / fmt::format(".headrace-{}-{}.partial", getpid(), count++);
  std::ofstream file(partial, std::ios::binary);
  if (!file) fail_to("write", last_error());
  file.write(bytes.data(), std::ssize(bytes));
  file.close();
  std::error_code error = file ? std::error_code() : last_error();
  if (!error) rename(partial, path, error);
  if (!error) return;
  std::error_code ignored;
  remove(partial, ignored);
  fail_to("write", error);
}

}  // namespace headrace
