#include "cpu/usable_cores.hpp"

#ifdef __linux__
#include <sched.h>
#endif

#include <algorithm>
#include <fstream>
#include <thread>

namespace kindling::detail::cpu {
namespace {

/// Version 2 of control groups has one file for it, and version 1 has two.
std::optional<long> quota_of(const std::string& folder) {
  long quota = 0;
  long period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return (quota + period - 1) / period;
}

}  // namespace

std::optional<long> quota_in_cores(const std::string& membership, const std::string& mount) {
  std::optional<long> tightest;
  std::ifstream lines(membership);
  std::string controllers;
  std::string group;
  // A line is "number:controllers:group", and version 2's has no controllers.
  for (int number = 0; (lines >> number).ignore() && std::getline(std::getline(lines, controllers, ':'), group);) {
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    const std::string root = controllers.empty() ? mount : mount + "/cpu";
    // A container may be told a path that its mount does not have, and then finds its quota at the top.
    for (group += '/'; group.find('/') != std::string::npos;) {
      group.resize(group.rfind('/'));
      if (const auto quota = quota_of(root + group)) tightest = std::min(*quota, tightest.value_or(*quota));
    }
  }
  return tightest;
}

int usable_cores() {
  auto cores = static_cast<long>(std::thread::hardware_concurrency());
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
  cores = std::min(cores, quota_in_cores("/proc/self/cgroup", "/sys/fs/cgroup").value_or(cores));
#endif
  return static_cast<int>(std::max(cores, 1L));
}

}  // namespace kindling::detail::cpu
