// Rows to cells by sorting alone, with no hot table. Where few rows would find their cell there, as
// in a backfill, that is a fraction of the work of adding them and flushing them again.
#pragma once

#include "absl/functional/function_ref.h"
#include "engine/table/tiles.h"

namespace headcount::HEADCOUNT_BACKEND {

// Hands over the cells of the rows that are not skipped, in order of partition and key.
void SortIntoCells(Scratch& scratch, const Tiles& tiles, const Schema& schema,
                   const Windows& windows, int64_t partition_seconds, size_t fragment_bytes,
                   absl::FunctionRef<void(Fragment)> take);

}  // namespace headcount::HEADCOUNT_BACKEND
