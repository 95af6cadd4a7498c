#pragma once

#include <filesystem>
#include <optional>

namespace headrace {

/// The cores that this process may use, by its affinity mask and its container's quota.
int core_count();

/// The least CPU quota of a process's control groups and their parents, in cores, rounded up.
/// `membership` is a file like /proc/self/cgroup, and `mounts` a folder like /sys/fs/cgroup.
std::optional<int> quota_in_cores(const std::filesystem::path& membership,
                                  const std::filesystem::path& mounts);

}  // namespace headrace
