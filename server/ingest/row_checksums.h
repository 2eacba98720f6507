// What tells a producer's rows from other rows at the same positions. docs/storage.md defines it.
#pragma once

#include "common/checksums.h"
#include "engine/batch.h"

namespace headcount::server {

// Of a batch that has passed Inspect, whose rows have the positions from `first` on. They do not
// depend on the form of its columns or the unit of its times.
Checksums ChecksumsOf(const Batch& batch, size_t first_dimensions, uint64_t first);

}  // namespace headcount::server
