// The HTTP API. docs/http.md describes it, and docs/openapi.yaml each route.
#pragma once

#include "server/http/listener.h"
#include "server/node.h"

namespace headcount::server {

// The node must outlive it. With `is_unguarded`, nothing but its being on loopback keeps others
// out.
absl::StatusOr<std::unique_ptr<Listener>> StartHttpApi(Listener::Options options, Node& node,
                                                       bool is_unguarded);

}  // namespace headcount::server
