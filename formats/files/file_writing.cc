#include "formats/files/file_writing.h"

#include <atomic>

#include <fcntl.h>
#include <unistd.h>

#include "formats/files/file_errors.h"

namespace headrace {
namespace {

std::string path_of_descriptor(int descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor);
}

}  // namespace

OpenFile open_unnamed(const std::filesystem::path& folder) {
  constexpr mode_t kAnyoneMayWrite = 0666;  // less the umask
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kAnyoneMayWrite);
  if (descriptor < 0) return nullptr;
  const bool has_path = access(path_of_descriptor(descriptor).c_str(), F_OK) == 0;
  OpenFile file(has_path ? fdopen(descriptor, "w") : nullptr);
  if (!file) close(descriptor);
  return file;
}

void write_all(const OpenFile& file, std::string_view bytes) {
  if (!file || (!bytes.empty() && std::fwrite(&bytes.front(), bytes.size(), 1, file.get()) != 1) ||
      std::fflush(file.get()) != 0)
    fail_to("write", last_error());
}

void close_written(OpenFile file) {
  if (std::fclose(file.release()) != 0) fail_to("write", last_error());
}

void check_synced(int status) {
  if (status != 0 && errno != EINVAL) fail_to("write", last_error());
}

void sync_folder(const std::filesystem::path& folder, int (*sync)(int)) {
  const OpenFile opened(std::fopen(folder.c_str(), "re"));
  if (opened) with_file(folder, [&] { check_synced(sync(fileno(opened.get()))); });
}

bool link_unnamed(const OpenFile& file, const char* name) {
  const std::string source = path_of_descriptor(fileno(file.get()));
  return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
}

std::filesystem::path make_partial_in(const std::filesystem::path& folder,
                                      const std::function<bool(const char*)>& create) {
  static std::atomic<unsigned> count = 0;
  while (true) {  // a process in another container may have the same number
    std::filesystem::path name = folder / fmt::format(".headrace-{}-{}.partial", getpid(), count++);
    if (create(name.c_str())) return name;
    if (errno != EEXIST) fail_to("write", last_error());
  }
}

}  // namespace headrace
