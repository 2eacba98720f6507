// The half of a merge that only reads: its checks, and its sources' cells in the target's shape.
#pragma once

#include "server/catalog/catalog.h"

namespace headcount::server {

struct MergePlan {
  bool creates_target = false;
  Schema target_schema;
  Selection selection;
  std::vector<Fragment> fragments;
  uint64_t windows_skipped = 0;  // Past the target's retention.
};

absl::StatusOr<MergePlan> PlanMerge(const Catalog& catalog, const v1::MergeRequest& request,
                                    int64_t now);

// Needs the order. Refuses a replace that would leave any window of the target with less.
absl::Status CheckNoWindowShrinks(Engine& engine, const Counter& target, const MergePlan& plan);

}  // namespace headcount::server
