#pragma once

#include <span>
#include <vector>

#include "formats/files/deferred_signals.h"
#include "formats/files/files.h"

namespace headrace {

/// A folder that appears whole or not at all, even after a power cut. It is written and synced
/// beside its path, and then takes the place, and the permissions, of any folder that is there.
class PendingFolder {
 public:
  /// Follows links, and makes the folders that lead to it.
  explicit PendingFolder(const std::filesystem::path& path);
  PendingFolder(const PendingFolder&) = delete;
  PendingFolder& operator=(const PendingFolder&) = delete;
  /// Removes what has not been published.
  ~PendingFolder();

  /// Where a folder of this path would be.
  static std::filesystem::path place_of(const std::filesystem::path& path);

  /// `name` is relative to the folder, and may lead through others.
  void add(const std::filesystem::path& name, std::span<const std::string_view> parts);
  void add(const std::filesystem::path& name, std::string_view bytes) { add(name, {&bytes, 1}); }
  void publish();

 private:
  void make_parents();
  /// In the hidden folder, which is made as late as can be, so that a killed program leaves none.
  std::filesystem::path staged(const std::filesystem::path& name);
  void take_place_of_old();

  DeferredSignals signals_;
  std::filesystem::path target_;
  std::filesystem::path partial_;
  std::vector<std::filesystem::path> made_parents_;  // innermost first
  std::vector<std::pair<std::filesystem::path, OpenFile>> unnamed_;
};

}  // namespace headrace
