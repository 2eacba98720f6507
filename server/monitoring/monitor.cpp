#include "server/monitoring/monitor.h"

#include <httplib.h>
#include <prometheus/text_serializer.h>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "server/rpc/connections.h"

namespace headcount::server {
namespace {

// A client that sends or reads nothing holds a thread this long.
constexpr std::chrono::seconds kPatience(2);
constexpr size_t kThreads = 4;
constexpr size_t kMostThreads = 32;

void ReadGauges(Node& node) {
  const auto set = [&](const char* name, const char* help, uint64_t value,
                       const prometheus::Labels& labels = {}) {
    node.metrics.Set(name, help, static_cast<double>(value), labels);
  };
  TableUsage all;
  for (const auto& counter : node.catalog.counters()) {
    const TableUsage usage = counter->table->usage();
    all.cells += usage.cells;
    all.dense_cells += usage.dense_cells;
    all.segments += usage.segments;
  }
  const v1::ServerStatus status = node.Status();
  set("build_info", "Always 1.", 1, {{"version", status.version()}, {"backend", status.backend()}});
  set("counters", "Counters.", status.counters());
  set("cells", "Cells.", all.cells - all.dense_cells, {{"kind", "sparse"}});
  set("cells", "Cells.", all.dense_cells, {{"kind", "dense"}});
  set("producers", "Remembered producers.", node.catalog.producer_count());
  set("streams", "Open ingest streams.", node.streams);

  const Budget& budget = node.catalog.engine().budget();
  // On a GPU, each pinned buffer has a twin on the device.
  const bool has_gpu = node.catalog.engine().info().backend == Backend::kCuda;
  const uint64_t pinned = has_gpu ? budget.staging() / 2 : 0;
  const char* memory = "Memory that counts against the limit.";
  set("memory_bytes", memory, has_gpu ? budget.host() : budget.used(), {{"kind", "host"}});
  set("memory_bytes", memory, pinned, {{"kind", "pinned"}});
  set("memory_bytes", memory, has_gpu ? budget.device() + pinned : 0, {{"kind", "device"}});
  set("memory_limit_bytes", "The memory limit.", budget.limit());
  set("state_bytes", "Hot tables, and segments that are in no file.", budget.state());
  set("state_limit_bytes", "The most that state and cache may take.", budget.state_limit());
  set("disk_bytes", "Size of the data directory.", status.disk_bytes());
  set("disk_failing", "1 while the disk fails.", node.catalog.Writable().ok() ? 0 : 1);

  const auto total = [&](const char* name, const char* help, auto value,
                         const prometheus::Labels& labels = {}) {
    node.metrics.SetTotal(name, help, static_cast<double>(value), labels);
  };
  const CacheUsage cache = node.catalog.engine().cache_usage();
  const char* lookups = "Parts of blocks that were looked for in the cache.";
  const char* failures = "Flushes and compactions that failed.";
  set("segments", "Segments.", all.segments);
  set("cache_bytes", "Blocks in the cache.", cache.bytes);
  total("cache_lookups", lookups, cache.hits, {{"result", "hit"}});
  total("cache_lookups", lookups, cache.misses, {{"result", "miss"}});
  set("compaction_debt_bytes", "Segments that wait to be compacted.", node.compactor.Debt());
  total("compactions", "Compactions.", node.compactor.compactions());
  total("snapshots", "Snapshots written.", node.flusher.snapshots());
  total("rewrite_failures", failures, node.flusher.failures(), {{"kind", "flush"}});
  total("rewrite_failures", failures, node.compactor.failures(), {{"kind", "compaction"}});
  total("ingest_stalled_seconds", "Time that ingest waited for flushes and compactions.",
        node.flusher.stalled_seconds());
  if (const SegmentFiles* files = node.catalog.files()) {
    const char* written = "Bytes written to the data directory.";
    total("disk_written_bytes", written, files->bytes_written(), {{"kind", "segments"}});
    total("disk_written_bytes", written, node.catalog.log()->bytes_written(), {{"kind", "log"}});
    set("disk_free_bytes", "Free room on the data directory's file system.", files->room().free);
    set("disk_capacity_bytes", "Size of that file system.", files->room().total);
  }
}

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
  const auto probe = [&](const char* path, absl::Status (*check)()) {
    server.Get(path, [check](const httplib::Request& /*request*/, httplib::Response& response) {
      const absl::Status status = check();
      if (!status.ok()) response.status = httplib::ServiceUnavailable_503;
      response.set_content((status.ok() ? "ok" : Message(status)) + "\n", "text/plain");
    });
  };
  probe("/healthz", absl::OkStatus);
  probe("/readyz", HasRoomForConnections);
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
