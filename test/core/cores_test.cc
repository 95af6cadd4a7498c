#include "core/process/cores.h"

#include <fstream>

#include "test/support/helpers.h"

namespace headrace {
namespace {

std::optional<int> quota_with(const std::map<std::string, std::string>& files) {
  const ScratchFolder folder;
  for (const auto& [name, text] : files) {
    const std::filesystem::path path = folder / name;
    create_directories(path.parent_path());
    std::ofstream(path) << text;
  }
  return quota_in_cores(folder / "self", folder / "groups");
}

TEST(Cores, TheLeastQuotaOnTheWayToTheGroupCountsRoundedUp) {
  EXPECT_EQ(quota_with({{"self", "0::/pod/box\n"},
                        {"groups/cpu.max", "800000 100000\n"},
                        {"groups/pod/cpu.max", "250000 100000\n"},
                        {"groups/pod/box/cpu.max", "max 100000\n"}}),
            3);
  EXPECT_EQ(quota_with({{"self", "0::/\n"}, {"groups/cpu.max", "10000 100000\n"}}), 1);
}

TEST(Cores, AContainerOfVersionOneSeesItsGroupAsTheRoot) {
  EXPECT_EQ(quota_with({{"self", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n"},
                        {"groups/cpu,cpuacct/cpu.cfs_quota_us", "200000\n"},
                        {"groups/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}),
            2);
}

TEST(Cores, ThereMayBeNoQuota) {
  EXPECT_EQ(quota_with({}), std::nullopt);
  EXPECT_EQ(quota_with({{"self", "0::/\n"}, {"groups/cpu.max", "max 100000\n"}}), std::nullopt);
  EXPECT_EQ(quota_with({{"self", "1:cpu:/\n"},
                        {"groups/cpu/cpu.cfs_quota_us", "-1\n"},
                        {"groups/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

}  // namespace
}  // namespace headrace
