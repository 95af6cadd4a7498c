#include "core/process/cores.h"

#include <algorithm>
#include <fstream>
#include <thread>

#include <sched.h>

namespace headrace {
namespace {

/// Without a limit, the quota is "max" in version 2 of control groups, and -1 in version 1.
std::optional<int> quota_of_group(const std::filesystem::path& folder) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<std::int64_t>((quota - 1) / period + 1, CPU_SETSIZE));
}

int cores_in_mask() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));  // over 1,024
}

}  // namespace

std::optional<int> quota_in_cores(const std::filesystem::path& membership,
                                  const std::filesystem::path& mounts) {
  std::optional<int> least;
  std::ifstream lines(membership);
  for (std::string id, controllers, group; std::getline(lines, id, ':') &&
                                           std::getline(lines, controllers, ':') &&
                                           std::getline(lines, group);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    // A container may see its own group as the root, so folders that are missing do not matter.
    std::filesystem::path folder = mounts / controllers;
    for (const std::filesystem::path& part : std::filesystem::path(group)) {
      folder /= part.relative_path();
      if (const std::optional<int> quota = quota_of_group(folder))
        least = std::min(*quota, least.value_or(*quota));
    }
  }
  return least;
}

int core_count() {
  static const std::optional<int> quota = quota_in_cores("/proc/self/cgroup", "/sys/fs/cgroup");
  const int allowed = cores_in_mask();
  return std::min(allowed, quota.value_or(allowed));
}

}  // namespace headrace
