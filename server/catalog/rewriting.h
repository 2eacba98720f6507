// Writes segments for flushes and compactions, and puts them in place of their inputs. That takes
// effect in memory, and needs no record: until the next snapshot, a restart rebuilds the inputs. A
// cluster commits it, and gives a Conflict if an input has gone meanwhile.
#pragma once

#include "server/catalog/catalog.h"

namespace headcount::server {

struct Rewrite {
  std::shared_ptr<Counter> counter;
  History inputs;
  // The one input keeps its bytes, and only moves to another file.
  bool is_move = false;
  // As when it was planned, since a snapshot names its outputs under the schema of that moment.
  size_t dimensions = counter != nullptr ? counter->schema().dimensions.size() : 0;
};

// Sees each rewrite once it has been published, or has failed.
using Rewritten = absl::FunctionRef<void(const Rewrite&, const absl::StatusOr<Segments>& outputs)>;

// Small ones share files and syncs. Each lets go of its inputs as soon as it is done. Gives the
// first failure, though the others go on.
absl::Status RunRewrites(Catalog& catalog, std::vector<Rewrite> rewrites,
                         const Interrupted& interrupted, Rewritten done);

// Appends those that flush a history's frozen tables.
void PlanFlushes(const Catalog& catalog, const std::shared_ptr<Counter>& counter,
                 const History& history, std::vector<Rewrite>& rewrites);

// Writes what the query gives as durable segments of `table`, and publishes nothing.
absl::StatusOr<Segments> WriteSegments(const Catalog& catalog, Table& table, ExtractQuery query,
                                       int64_t partition_seconds);

}  // namespace headcount::server
