#include "runtime/device/cpu/UsableCores.h"

#include "runtime/device/cpu/CpuDevice.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace tensmith::runtime {
namespace {

size_t quotaGiven(const std::map<std::string, std::string> &files) {
  std::filesystem::path root = testing::TempDir() + "cgroup" + std::to_string(getpid());
  for (const auto &[name, text] : files) {
    create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  size_t cores = cgroupQuotaCores((root / "self").c_str(), root.c_str());
  remove_all(root);
  return cores;
}

TEST(UsableCores, TakesTheTightestQuota) {
  EXPECT_EQ(quotaGiven({{"self", "0::/\n"}, {"cpu.max", "max 100000\n"}}), SIZE_MAX);
  EXPECT_EQ(quotaGiven({{"self", "0::/\n"}, {"cpu.max", "50000 100000\n"}}), 1u);
  EXPECT_EQ(quotaGiven({{"self", "0::/a/b\n"},
                        {"a/b/cpu.max", "800000 100000\n"},
                        {"a/cpu.max", "350000 100000\n"}}),
            3u);
  EXPECT_EQ(quotaGiven({{"self", "3:cpuset:/\n2:cpu,cpuacct:/docker/1\n"},
                        {"cpu/cpu.cfs_quota_us", "200000\n"},
                        {"cpu/cpu.cfs_period_us", "100000\n"}}),
            2u);
}

TEST(UsableCores, LimitsTheDeviceToTheAffinityMask) {
  cpu_set_t all, one;
  ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  std::unique_ptr<Device> device;
  Status status = createCpuDevice(64, device);
  sched_setaffinity(0, sizeof all, &all);
  ASSERT_TRUE(status.ok());
  EXPECT_EQ(device->threadCount(), 1u);
}

} // namespace
} // namespace tensmith::runtime
