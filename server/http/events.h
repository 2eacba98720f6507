// POST /v1/counters/NAME/events: a body becomes one batch, so it counts whole or not at all.
#pragma once

#include "server/http/bodies.h"
#include "server/node.h"

namespace headcount::server {

absl::StatusOr<HttpReply> TakeEvents(Node& node, Bodies& bodies, HttpRequest& request,
                                     const std::string& counter);

}  // namespace headcount::server
