#include "common/host.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

namespace headcount {

ContainerLimits ReadContainerLimits(const char* root, const char* membership) {
  ContainerLimits limits;
  const auto lower_memory = [&](std::istream&& file) {
    if (uint64_t bytes = 0; file >> bytes)
      limits.memory_bytes = std::min(limits.memory_bytes, bytes);
  };
  // No limit is written "max" or -1.
  const auto lower_cores = [&](std::istream& quota_file, std::istream& period_file) {
    int64_t quota = 0;
    int64_t period = 0;
    if (!(quota_file >> quota) || !(period_file >> period) || quota <= 0 || period <= 0) return;
    limits.cores = std::min<uint64_t>(limits.cores, (quota + period - 1) / period);
  };

  // Control groups version 1.
  std::filesystem::path group = root;
  lower_memory(std::ifstream(group / "memory/memory.limit_in_bytes"));
  std::ifstream quota(group / "cpu/cpu.cfs_quota_us");
  std::ifstream period(group / "cpu/cpu.cfs_period_us");
  lower_cores(quota, period);

  // In version 2, a limit on any group from the root down to our own applies.
  const auto visit = [&] {
    lower_memory(std::ifstream(group / "memory.max"));
    std::ifstream both(group / "cpu.max");
    lower_cores(both, both);
  };
  visit();
  std::ifstream groups(membership);
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (const auto& part : std::filesystem::path(line.substr(4))) {
      group /= part;
      visit();
    }
  }
  return limits;
}

uint64_t HostMemoryBytes() {
  const auto bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return std::min(bytes, ReadContainerLimits().memory_bytes);
}

unsigned HostCores() {
  static const unsigned cores = [] {
    cpu_set_t allowed;
    const bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    const long count = is_known ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    return std::clamp<uint64_t>(count, 1, ReadContainerLimits().cores);
  }();
  return cores;
}

}  // namespace headcount
