#include "common/host.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "common/id.h"

namespace headcount {
namespace {

ContainerLimits LimitsOf(std::initializer_list<std::pair<const char*, const char*>> files) {
  const std::filesystem::path root = testing::TempDir() + IdText(NewId());
  for (const auto& [name, text] : files) {
    create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const ContainerLimits limits = ReadContainerLimits(root.c_str(), (root / "self").c_str());
  remove_all(root);
  return limits;
}

TEST(Host, TheTightestGroupAboveTheProcessLimitsIt) {
  const ContainerLimits limits = LimitsOf({{"self", "0::/pod/container\n"},
                                           {"cpu.max", "max 100000\n"},
                                           {"pod/cpu.max", "250000 100000\n"},
                                           {"pod/container/cpu.max", "800000 100000\n"},
                                           {"pod/container/memory.max", "4096\n"},
                                           {"other/cpu.max", "100000 100000\n"}});
  EXPECT_EQ(limits.cores, 3);
  EXPECT_EQ(limits.memory_bytes, 4096);
}

TEST(Host, GroupsOfVersion1LimitItToo) {
  EXPECT_EQ(
      LimitsOf({{"cpu/cpu.cfs_quota_us", "50000"}, {"cpu/cpu.cfs_period_us", "100000"}}).cores, 1);
  EXPECT_EQ(LimitsOf({{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}).cores,
            UINT64_MAX);
}

}  // namespace
}  // namespace headcount
