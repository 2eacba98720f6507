// The HTTP port: /metrics, /healthz and /readyz.
#pragma once

#include "server/monitoring/publisher.h"
#include "server/node.h"

namespace httplib {
class Server;
}

namespace headcount::server {

class Monitor {
 public:
  static absl::StatusOr<std::unique_ptr<Monitor>> Start(const std::string& address, Node& node,
                                                        const Publisher& publisher);
  ~Monitor();

 private:
  Monitor();

  const std::unique_ptr<httplib::Server> server_;
  std::thread listener_;
};

}  // namespace headcount::server
