#include "server/monitoring/monitor.h"

#include <prometheus/text_serializer.h>

#include "common/status.h"
#include "server/monitoring/gauges.h"
#include "server/rpc/connections.h"

namespace headcount::server {
namespace {

constexpr size_t kMostConnections = 32;

HttpReply Readiness(const Node& node) {
  absl::Status status = HasRoomForConnections();
  const bool is_of_cluster = node.catalog.cluster() != nullptr;
  if (is_of_cluster) status.Update(node.catalog.Writable());
  const int code = status.ok() ? 200 : 503;
  if (is_of_cluster) status.Update(node.problem());  // Many calls still work.
  return {code, "text/plain", (status.ok() ? "ok" : Message(status)) + "\n"};
}

HttpReply Answer(const HttpRequest& request, Node& node, const Publisher& publisher) {
  const std::string_view path = request.method == "GET" ? request.path : std::string_view();
  if (path == "/healthz") return {200, "text/plain", "ok\n"};
  if (path == "/readyz") return Readiness(node);
  if (path != "/metrics") return {404, "text/plain"};
  ReadGauges(node);
  const prometheus::TextSerializer text;
  return {200, "text/plain; version=0.0.4; charset=utf-8",
          text.Serialize(node.metrics.Collect()) + text.Serialize(publisher.Collect())};
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> StartMonitor(const std::string& address, Node& node,
                                                       const Publisher& publisher) {
  return Listener::Start(
      {.flag = "--metrics-listen", .address = address, .most_connections = kMostConnections},
      [&](const HttpRequest& request) { return Answer(request, node, publisher); });
}

}  // namespace headcount::server
