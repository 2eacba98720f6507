// What a store does by itself: expiry and snapshots.
#pragma once

#include <stop_token>

#include "server/catalog/catalog.h"

namespace headcount::server {

// Removes expired windows, idle producers and old replies.
void Sweep(Catalog& catalog);

// Writes the whole state beside ingest, and removes the log that came before it.
absl::Status TakeSnapshot(Catalog& catalog, const Interrupted& interrupted);

// Decides when that is worth doing.
class Snapshotter {
 public:
  explicit Snapshotter(Catalog& catalog) : catalog_(catalog) {}

  // True if it wrote a snapshot.
  bool Tick(const std::stop_token& stop);

 private:
  bool IsDue();

  Catalog& catalog_;
  bool has_removals_ = false;
  Clock::Duration not_before_{};
  Clock::Duration purge_from_{};
};

uint64_t DiskBytes(const Catalog& catalog);

}  // namespace headcount::server
