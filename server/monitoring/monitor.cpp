#include "server/monitoring/monitor.h"

#include <httplib.h>
#include <prometheus/text_serializer.h>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "server/monitoring/gauges.h"
#include "server/rpc/connections.h"

namespace headcount::server {
namespace {

// A client that sends or reads nothing holds a thread this long.
constexpr std::chrono::seconds kPatience(2);
constexpr size_t kThreads = 4;
constexpr size_t kMostThreads = 32;

}  // namespace

Monitor::Monitor() : server_(std::make_unique<httplib::Server>()) {}

absl::StatusOr<std::unique_ptr<Monitor>> Monitor::Start(const std::string& address, Node& node,
                                                        const Publisher& publisher) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  // A bare port would mean every interface.
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > UINT16_MAX) {
    return Invalid("--metrics-listen takes HOST:PORT, or off");
  }
  const std::string host(
      absl::StripSuffix(absl::StripPrefix(std::string_view(address).substr(0, colon), "["), "]"));

  std::unique_ptr<Monitor> monitor(new Monitor);
  httplib::Server& server = *monitor->server_;
  server.new_task_queue = [] { return new httplib::ThreadPool(kThreads, kMostThreads); };
  server.set_read_timeout(kPatience).set_write_timeout(kPatience).set_keep_alive_timeout(kPatience);
  server.set_keep_alive_max_count(1).set_payload_max_length(0);
  // The default is SO_REUSEPORT, with which a second server would share the port.
  server.set_socket_options(
      [](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
  server.Get("/metrics", [&](const httplib::Request& /*request*/, httplib::Response& response) {
    ReadGauges(node);
    const prometheus::TextSerializer text;
    response.set_content(
        text.Serialize(node.metrics.Collect()) + text.Serialize(publisher.Collect()),
        "text/plain; version=0.0.4; charset=utf-8");
  });
  server.Get("/healthz", [](const httplib::Request& /*request*/, httplib::Response& response) {
    response.set_content("ok\n", "text/plain");
  });
  server.Get("/readyz", [&](const httplib::Request& /*request*/, httplib::Response& response) {
    absl::Status status = HasRoomForConnections();
    const bool is_of_cluster = node.catalog.cluster() != nullptr;
    if (is_of_cluster) status.Update(node.catalog.Writable());
    if (!status.ok()) response.status = httplib::ServiceUnavailable_503;
    if (is_of_cluster) status.Update(node.problem());  // Many calls still work.
    response.set_content((status.ok() ? "ok" : Message(status)) + "\n", "text/plain");
  });
  if (!server.bind_to_port(host, static_cast<int>(port))) {
    return Error(absl::StatusCode::kUnavailable,
                 "cannot listen for metrics on {}; is another server using the port?", address);
  }
  monitor->listener_ = std::thread([&server] { server.listen_after_bind(); });
  server.wait_until_ready();
  return monitor;
}

Monitor::~Monitor() {
  server_->stop();
  if (listener_.joinable()) listener_.join();
}

}  // namespace headcount::server
