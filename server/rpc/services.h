// The calls of headcount.v1.Headcount.
#pragma once

#include <grpcpp/impl/service_type.h>

#include "server/rpc/calls.h"

namespace headcount::server {

std::unique_ptr<grpc::Service> NewService(Node& node, Calls& calls);

}  // namespace headcount::server
