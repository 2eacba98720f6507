// Snapshots, which keep the log short and take removed cells off the disk.
#pragma once

#include <stop_token>

#include "server/catalog/catalog.h"

namespace headcount::server {

// Writes the whole state beside ingest, and removes the log that came before it.
absl::Status TakeSnapshot(Catalog& catalog, const Interrupted& interrupted);

// Decides when that is worth doing, and keeps room on the disk for it.
class Snapshotter {
 public:
  explicit Snapshotter(Catalog& catalog) : catalog_(catalog) {}

  // True if it wrote a snapshot.
  bool Tick(const std::stop_token& stop);

 private:
  // More than a snapshot would take.
  uint64_t StateBytes() const;
  bool IsDue();
  bool Take(const std::stop_token& stop);

  Catalog& catalog_;
  bool has_removals_ = false;
  Clock::Duration not_before_{};
  Clock::Duration purge_from_{};
};

uint64_t DiskBytes(const Catalog& catalog);

}  // namespace headcount::server
