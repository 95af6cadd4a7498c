#include "formats/files/files.h"

#include <vector>

#include "formats/files/file_errors.h"
#include "formats/files/pending_files.h"

namespace headrace {

std::string read_file(const std::filesystem::path& path) {
  constexpr std::size_t kMostStreamedBytes = std::size_t{1} << 30;
  const OpenFile file(std::fopen(path.c_str(), "re"));
  if (!file) fail_to("read", last_error());
  std::error_code has_no_size;
  const std::uintmax_t size = file_size(path, has_no_size);
  std::string bytes;
  if (!has_no_size) bytes.reserve(size);
  std::vector<char> part(std::size_t{64} << 10);
  while (!std::feof(file.get())) {
    const std::size_t count = std::fread(part.data(), 1, part.size(), file.get());
    if (std::ferror(file.get()) && errno != EINTR) fail_to("read", last_error());
    if (std::ferror(file.get())) std::clearerr(file.get());
    if (has_no_size && bytes.size() + count > kMostStreamedBytes) {
      fail(ErrorCode::kResourceExhausted,
           "it does not end within the limit of {} MiB for a pipe or a device",
           kMostStreamedBytes >> 20);
    }
    bytes.append(part.data(), count);
  }
  return bytes;
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  PendingFiles files;
  files.prepare(path, bytes);
  files.publish();
}

std::filesystem::path behind_links(std::filesystem::path path) {
  constexpr int kMostLinks = 40;  // as in Linux
  for (int i = 0; i < kMostLinks; ++i) {
    std::error_code not_a_link;
    const std::filesystem::path next = read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / next;
  }
  fail_to("write", std::make_error_code(std::errc::too_many_symbolic_link_levels));
}

}  // namespace headrace
