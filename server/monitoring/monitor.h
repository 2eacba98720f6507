// The port for Prometheus's scrapes and for health probes.
#pragma once

#include "server/http/listener.h"
#include "server/monitoring/publisher.h"
#include "server/node.h"

namespace headcount::server {

// The node and the publisher must outlive it.
absl::StatusOr<std::unique_ptr<Listener>> StartMonitor(const std::string& address, Node& node,
                                                       const Publisher& publisher);

}  // namespace headcount::server
