// What this process may really use of its host.
#pragma once

#include <cstdint>

namespace headcount {

// The host's memory, or the container's limit if that is less.
uint64_t HostMemoryBytes();

}  // namespace headcount
