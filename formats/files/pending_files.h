#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/files/deferred_signals.h"
#include "formats/files/files.h"

namespace headrace {

/// Files that appear whole or not at all, even after a power cut: each is written and synced in its
/// path's folder, and none takes its name until all are. Links are followed, and a file that is
/// replaced keeps its permissions. A pipe or a device is written to at once. Errors name the file.
class PendingFiles {
 public:
  PendingFiles() = default;
  PendingFiles(const PendingFiles&) = delete;
  PendingFiles& operator=(const PendingFiles&) = delete;
  /// Removes what has not been published.
  ~PendingFiles();

  void add(const std::filesystem::path& path, std::string_view bytes);
  /// Also removes `outdated`, once nothing but the renaming can fail.
  void publish(const std::vector<std::filesystem::path>& outdated = {});

 private:
  friend void write_file(const std::filesystem::path& path, std::string_view bytes);
  /// A file without a name leaves nothing behind, however the program ends. Not every file system
  /// has those, and only so many can be open, so the others have a hidden name meanwhile.
  struct Pending {
    std::filesystem::path target;
    OpenFile unnamed = {};
    std::filesystem::path partial = {};
  };

  void prepare(const std::filesystem::path& path, std::string_view bytes);
  void make_partial(Pending& file, const std::function<bool(const char*)>& create);
  void give_name(Pending& file);

  std::optional<DeferredSignals> signals_;  // while there are partial files, which it outlives
  std::deque<Pending> files_;
};

struct FileContent {
  std::filesystem::path path;
  std::string bytes;
};

/// Adds them all to a PendingFiles, and publishes it.
void write_files(const std::vector<FileContent>& files);

}  // namespace headrace
