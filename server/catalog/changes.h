// Checks each kind of change, and turns it into a record.
#pragma once

#include "server/catalog/flusher.h"

namespace headcount::server {

class Changes {
 public:
  Changes(Catalog& catalog, Compactor& compactor, Flusher& flusher)
      : catalog_(catalog), compactor_(compactor), flusher_(flusher) {}

  // Commits the change whole and waits until it is on disk, or else changes nothing. A request id
  // that is remembered gives its first reply.
  absl::StatusOr<internal::Reply> Submit(const internal::Change& change,
                                         const Interrupted& interrupted);

  absl::StatusOr<v1::Counter> Compact(const v1::CompactRequest& request,
                                      const Interrupted& interrupted);

 private:
  Catalog& catalog_;
  Compactor& compactor_;
  Flusher& flusher_;
  std::mutex mutex_;  // One change at a time, while ingest goes on.
};

}  // namespace headcount::server
