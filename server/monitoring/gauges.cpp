#include "server/monitoring/gauges.h"

#include "server/cluster/cluster.h"

namespace headcount::server {
namespace {

void ReadGauges(Cluster& cluster, Metrics& metrics) {
  const auto problem = [&](const char* cause, bool has_it) {
    metrics.Set("cluster_problem", "1 while calls are refused for this cause.", has_it ? 1 : 0,
                {{"cause", cause}});
  };
  const Journal& journal = cluster.journal();
  const absl::Status catalog = journal.problem();
  const absl::Status store = cluster.marker().problem();
  problem("catalog_unreachable", !catalog.ok() && !absl::IsFailedPrecondition(catalog));
  problem("wrong_catalog", absl::IsFailedPrecondition(catalog));
  problem("storage_unreachable", !store.ok() && !absl::IsFailedPrecondition(store));
  problem("wrong_storage", absl::IsFailedPrecondition(store));
  problem("missing_file", !cluster.collector().problem().ok());

  const auto set = [&](const char* name, const char* help, uint64_t value,
                       const prometheus::Labels& labels = {}) {
    metrics.Set(name, help, static_cast<double>(value), labels);
  };
  const uint64_t number = cluster.replica().number();
  const char* files = "Files in the object store.";
  set("catalog_commit", "The last commit that has been applied.", number);
  set("catalog_commits_since_checkpoint", "Commits that no checkpoint has replaced.",
      number - std::min(number, journal.checkpoint()));
  set("storage_files", files, cluster.collector().live_files(), {{"state", "live"}});
  set("storage_files", files, cluster.collector().idle_files(), {{"state", "idle"}});

  const auto total = [&](const char* name, const char* help, uint64_t value,
                         const prometheus::Labels& labels) {
    metrics.SetTotal(name, help, static_cast<double>(value), labels);
  };
  const StorageUsage& usage = cluster.files().usage();
  const char* changes = "Changes that this server has committed.";
  const char* requests = "Requests to the object store.";
  const char* bytes = "Bytes of segments to and from the object store.";
  total("catalog_changes", changes, journal.steps_taken(), {{"outcome", "applied"}});
  total("catalog_changes", changes, journal.steps_refused(), {{"outcome", "refused"}});
  total("storage_requests", requests, usage.gets, {{"kind", "get"}});
  total("storage_requests", requests, usage.puts, {{"kind", "put"}});
  total("storage_requests", requests, usage.lists, {{"kind", "list"}});
  total("storage_requests", requests, usage.deletes, {{"kind", "delete"}});
  total("storage_bytes", bytes, usage.bytes_read, {{"direction", "read"}});
  total("storage_bytes", bytes, usage.bytes_written, {{"direction", "written"}});
}

}  // namespace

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
  set("idempotency_keys", "Remembered idempotency keys.", node.catalog.batch_key_count());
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
  set("disk_failing", "1 while the disk fails.",
      status.cluster() || status.problem().empty() ? 0 : 1);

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
  if (Cluster* cluster = node.catalog.cluster()) ReadGauges(*cluster, node.metrics);
}

}  // namespace headcount::server
