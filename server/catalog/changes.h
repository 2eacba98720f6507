// Checks each kind of change, and turns it into a record.
#pragma once

#include "server/catalog/catalog.h"

namespace headcount::server {

class Changes {
 public:
  explicit Changes(Catalog& catalog) : catalog_(catalog) {}

  // Commits the change whole and waits until it is on disk, or else changes nothing. A request id
  // that is remembered gives its first reply.
  absl::StatusOr<internal::Reply> Submit(const internal::Change& change,
                                         const Interrupted& interrupted);

 private:
  Catalog& catalog_;
  std::mutex mutex_;  // One change at a time, while ingest goes on.
};

}  // namespace headcount::server
