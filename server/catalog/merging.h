// Works out what a merge would write, without changing anything.
#pragma once

#include "server/catalog/flusher.h"
#include "server/catalog/window_events.h"

namespace headcount::server {

struct MergePlan {
  std::shared_ptr<Counter> target;  // Null if the merge creates it.
  std::vector<uint64_t> sources;    // Their incarnations.
  Cargo cargo;                      // The target's table, and its new segments.
  // The target's settings, or those of the counter that it is created like.
  std::shared_ptr<const internal::StoredCounter> model;
  Selection selection;
  uint64_t cells_written = 0;
  uint64_t cells_removed = 0;
  uint64_t windows_skipped = 0;
  // Only if no window may shrink: the new events, and the target's writes when that was checked.
  std::optional<WindowEvents> events;
  uint64_t checked_writes = 0;
};

absl::StatusOr<MergePlan> PlanMerge(const Catalog& catalog, Compactor& compactor,
                                    const v1::MergeRequest& request, int64_t now,
                                    const Interrupted& interrupted);

// FAILED_PRECONDITION if the plan would lower the events in any window of its target.
absl::Status CheckNoWindowShrinks(Engine& engine, const MergePlan& plan);

}  // namespace headcount::server
