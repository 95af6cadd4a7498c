#include "formats/files.h"

#include <atomic>
#include <cerrno>
#include <deque>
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

void refuse_folder(std::string_view action, const std::filesystem::path& path) {
  std::error_code ignored;
  if (is_directory(path, ignored)) fail_to(action, std::make_error_code(std::errc::is_a_directory));
}

/// A file under a temporary name, which is removed unless it is published.
class PartialFile {
 public:
  PartialFile(const std::filesystem::path& path, std::string_view bytes) : PartialFile(path) {
    refuse_folder("write", path);
    std::ofstream file(partial_, std::ios::binary);
    if (!file) fail_to("write", last_error());
    file << bytes;
    file.close();
    if (!file) fail_to("write", last_error());
  }
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile() {
    std::error_code ignored;
    remove(partial_, ignored);
  }

  void publish() const {
    std::error_code error;
    rename(partial_, path_, error);
    if (error) fail_to("write", error);
  }

 private:
  // Delegating to this makes the destructor run even if writing throws.
  explicit PartialFile(const std::filesystem::path& path) : path_(path) {
    static std::atomic<int> count = 0;
    partial_ = path.parent_path() / fmt::format(".headrace-{}-{}.partial", getpid(), count++);
  }

  std::filesystem::path path_;
  std::filesystem::path partial_;
};

}  // namespace

std::string read_file(const std::filesystem::path& path) {
  refuse_folder("read", path);
  const std::ifstream file(path, std::ios::binary);
  if (!file) fail_to("read", last_error());
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  PartialFile(path, bytes).publish();
}

void write_files(const std::vector<FileContent>& files) {
  std::deque<PartialFile> partials;
  for (const FileContent& file : files)
    with_file(file.path, [&] { partials.emplace_back(file.path, file.bytes); });
  for (std::size_t i = 0; i < files.size(); ++i)
    with_file(files[i].path, [&] { partials[i].publish(); });
}

}  // namespace headrace
