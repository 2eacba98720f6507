// Snapshots, which let the log before them go, and the segment files that have been replaced.
#pragma once

#include "server/catalog/rewriting.h"

namespace headcount::server {

// Freezes every hot table, flushes them beside ingest, and writes down all segments, settings and
// producers as they were at the freeze. No other flush may run meanwhile.
absl::Status TakeSnapshot(Catalog& catalog, const Interrupted& interrupted);

uint64_t LogBytes(const Inventory& files);
uint64_t DiskBytes(const Catalog& catalog);

}  // namespace headcount::server
