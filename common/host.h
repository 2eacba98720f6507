// What this process may really use of its host.
#pragma once

#include <cstdint>

namespace headcount {

// The host's memory, or the container's limit if that is less.
uint64_t HostMemoryBytes();
// The cores that the process may run on, or the container's share of time if that is less.
unsigned HostCores();

// The limits of the control groups that `membership` names, in a hierarchy mounted at `root`.
struct ContainerLimits {
  uint64_t memory_bytes = UINT64_MAX;
  uint64_t cores = UINT64_MAX;
};
ContainerLimits ReadContainerLimits(const char* root = "/sys/fs/cgroup",
                                    const char* membership = "/proc/self/cgroup");

}  // namespace headcount
