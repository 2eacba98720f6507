#include "common/host.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

namespace headcount {

uint64_t HostMemoryBytes() {
  auto bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  const auto lower_to = [&](const std::filesystem::path& file) {
    uint64_t limit = 0;
    if (std::ifstream(file) >> limit) bytes = std::min(bytes, limit);
  };
  lower_to("/sys/fs/cgroup/memory/memory.limit_in_bytes");  // Control groups version 1.
  // In version 2, a limit on any group from the root down to our own applies.
  std::filesystem::path group = "/sys/fs/cgroup";
  lower_to(group / "memory.max");
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (const auto& part : std::filesystem::path(line.substr(4))) {
      group /= part;
      lower_to(group / "memory.max");
    }
  }
  return bytes;
}

}  // namespace headcount
