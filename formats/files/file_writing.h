#pragma once

#include <functional>

#include "formats/files/files.h"

// The steps by which PendingFiles and PendingFolder write.
namespace headrace {

/// Files past this many are closed, and synced all at once.
inline constexpr std::size_t kMostOpenFiles = 64;

/// A file without a name. Null where one cannot be made, or could not be given a name later.
OpenFile open_unnamed(const std::filesystem::path& folder);
/// False, with errno set, if it fails.
bool link_unnamed(const OpenFile& file, const char* name);

/// Calls `create` with hidden names until it finds one free. It returns false, with errno set, if
/// it fails.
std::filesystem::path make_partial_in(const std::filesystem::path& folder,
                                      const std::function<bool(const char*)>& create);

void write_all(const OpenFile& file, std::string_view bytes);
/// On a network's file system, a full disk may show only now.
void close_written(OpenFile file);
/// EINVAL is from a file system that has nothing to sync.
void check_synced(int status);
/// A folder that may be written to but not read cannot be opened for this, and is passed over.
void sync_folder(const std::filesystem::path& folder, int (*sync)(int));

}  // namespace headrace
