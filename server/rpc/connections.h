// How many connections the server takes, and how much each may send ahead of being read.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace headcount::server {

// For main(). The usual soft limit of 1,024 is far below what the system allows.
void RaiseDescriptorLimit();

// gRPC's arguments for a server with this memory limit, in place of the clients' of the same name.
std::vector<std::pair<const char*, int>> ServerArguments(uint64_t memory_limit);

// UNAVAILABLE while new connections are turned away.
absl::Status HasRoomForConnections();

}  // namespace headcount::server
