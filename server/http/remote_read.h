// POST /api/v1/read: Prometheus's remote read.
#pragma once

#include "server/http/bodies.h"
#include "server/node.h"

namespace headcount::server {

// Every failure is counted and logged, also that of not being `admitted`.
absl::StatusOr<HttpReply> RemoteRead(Node& node, Bodies& bodies, HttpRequest& request,
                                     const absl::Status& admitted);

}  // namespace headcount::server
