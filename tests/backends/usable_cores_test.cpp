#include "cpu/usable_cores.hpp"

#include <sched.h>

#include <filesystem>
#include <thread>

#include "support/expect.hpp"
#include "support/files.hpp"

namespace kindling::detail::cpu {
namespace {

TEST(UsableCores, FollowTheAffinity) {
  std::jthread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(usable_cores(), 1);
  }).join();
}

TEST(UsableCores, FollowTheTightestQuotaAboveTheProcess) {
  const test::Scratch mount;
  const auto quota = [&](const char* lines) {
    return quota_in_cores(mount.write("membership", lines), mount.path(""));
  };
  std::filesystem::create_directories(mount.path("slice/job"));
  std::filesystem::create_directories(mount.path("cpu"));
  mount.write("slice/job/cpu.max", "max 100000\n");
  mount.write("cpu/cpu.cfs_quota_us", "-1\n");
  mount.write("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(quota("1:cpu:/\n0::/slice/job\n"), std::nullopt);

  mount.write("slice/cpu.max", "250000 100000\n");
  mount.write("cpu.max", "800000 100000\n");
  EXPECT_EQ(quota("0::/slice/job\n"), 3);
  EXPECT_EQ(quota("0::/\n"), 8);

  mount.write("cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(quota("3:cpuset:/\n"), std::nullopt);
  EXPECT_EQ(quota("3:cpuset:/\n2:cpu,cpuacct:/docker/not-mounted-here\n"), 1);
}

}  // namespace
}  // namespace kindling::detail::cpu
