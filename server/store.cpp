#include "server/store.h"

#include <spdlog/spdlog.h>

#include "common/id.h"
#include "common/status.h"
#include "server/catalog/snapshots.h"

namespace headcount::server {
namespace {

// They are often started at the same time as the servers.
constexpr double kPatienceSeconds = 30;
constexpr std::chrono::milliseconds kRetryPause(250);

absl::StatusOr<std::unique_ptr<Cluster>> Join(const Options& options, Engine& engine) {
  HEADCOUNT_ASSIGN(const auto commits, OpenPostgres(options.catalog));
  HEADCOUNT_ASSIGN(const auto objects, OpenObjectStore(options.storage));
  const SteadyClock::time_point start = SteadyClock::now();
  for (bool is_first = true;; is_first = false) {
    auto cluster =
        Cluster::Join(engine, *options.engine.clock, commits, objects,
                      {.cache_directory = options.data_dir, .cache_limit = options.cache_limit});
    if (!absl::IsUnavailable(cluster.status()) || SecondsSince(start) > kPatienceSeconds ||
        options.gives_up()) {
      return cluster;
    }
    if (is_first) spdlog::warn("waiting for the cluster: {}", Message(cluster.status()));
    std::this_thread::sleep_for(kRetryPause);
  }
}

absl::StatusOr<std::unique_ptr<Catalog>> OpenLocal(const Options& options, Engine& engine,
                                                   std::unique_ptr<Directory> directory) {
  if (directory == nullptr && !options.in_memory) {
    HEADCOUNT_ASSIGN(directory, LockDirectory(options.data_dir));
  }
  return Catalog::Open(engine, *options.engine.clock, std::move(directory));
}

}  // namespace

absl::Status About(std::string_view subject, const absl::Status& status) {
  return status.ok() ? status : Error(status.code(), "{}: {}", subject, Message(status));
}

absl::StatusOr<Store> Store::Open(const Options& options, Engine& engine,
                                  std::unique_ptr<Directory> directory) {
  const SteadyClock::time_point start = SteadyClock::now();
  Store store;
  if (!options.catalog.empty()) {
    auto cluster = Join(options, engine);
    HEADCOUNT_TRY(About("cannot join the cluster", cluster.status()));
    store.cluster_ = *std::move(cluster);
  } else {
    auto catalog = OpenLocal(options, engine, std::move(directory));
    HEADCOUNT_TRY(About("cannot use the data directory " + options.data_dir, catalog.status()));
    store.local_ = *std::move(catalog);
  }

  const Catalog& catalog = store.catalog();
  const uint64_t bytes = DiskBytes(catalog);
  if (catalog.cluster() != nullptr) {
    spdlog::info("joined cluster {} at commit {}: {} counters, {} of segments, in {:.2f} s",
                 IdText(catalog.store()), catalog.version(), catalog.counter_count(),
                 FormatBytes(bytes), SecondsSince(start));
  } else if (catalog.log() != nullptr) {
    spdlog::info("{} store {} in {}: {} counters, {} on disk, in {:.2f} s",
                 bytes > EndFrame().size() ? "opened" : "created", IdText(catalog.store()),
                 options.data_dir, catalog.counter_count(), FormatBytes(bytes),
                 SecondsSince(start));
  } else {
    spdlog::warn("running in memory: everything is lost when the server stops");
  }
  return store;
}

}  // namespace headcount::server
