// A reply's status must go out before its body, but a query tells of errors while it writes. So the
// query runs on another thread, and the reply begins once it has ended or written a good deal.
#pragma once

#include <condition_variable>
#include <mutex>

#include "server/http/listener.h"

namespace headcount::server {

class Relay {
 public:
  // `write` may outlast the call, but not the reply.
  static absl::StatusOr<HttpReply> Run(const HttpRequest& request, std::string type,
                                       std::function<absl::Status(Relay&)> write);

  // Waits while the client is far behind. An error once it has gone.
  absl::Status Write(std::string_view text);
  absl::Status CheckWanted() const;

 private:
  class Reader;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string text_;
  std::optional<absl::Status> outcome_;
  std::atomic<bool> is_abandoned_ = false;
};

}  // namespace headcount::server
