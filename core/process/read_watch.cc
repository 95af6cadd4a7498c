#include "core/process/read_watch.h"

#include <map>

#include "core/process/fork.h"

namespace headrace {
namespace {

struct WatchedFiles {
  static WatchedFiles& get() {
    static auto& files = *new WatchedFiles;  // a pipeline's threads may outlive `main`
    return files;
  }

  ForkSafeMutex mutex;
  std::map<std::filesystem::path, bool> was_read;
};

}  // namespace

void watch_for_reads(const std::filesystem::path& output) {
  WatchedFiles& files = WatchedFiles::get();
  const std::lock_guard lock(files.mutex);
  files.was_read[output] = false;
}

void note_read(const std::filesystem::path& file) {
  WatchedFiles& files = WatchedFiles::get();
  const std::lock_guard lock(files.mutex);
  std::error_code ignored;
  for (auto& [output, was_read] : files.was_read) was_read |= equivalent(output, file, ignored);
}

bool end_watch_for_reads(const std::filesystem::path& output) {
  WatchedFiles& files = WatchedFiles::get();
  const std::lock_guard lock(files.mutex);
  const auto entry = files.was_read.extract(output);
  return entry && entry.mapped();
}

}  // namespace headrace
