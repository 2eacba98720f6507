// The half of a merge that only reads: its checks, and its sources' cells in the target's shape.
#pragma once

#include "server/catalog/catalog.h"

namespace headcount::server {

struct MergePlan {
  bool creates_target = false;
  Schema target_schema;
  Selection selection;
  std::vector<Fragment> fragments;
};

absl::StatusOr<MergePlan> PlanMerge(const Catalog& catalog, const v1::MergeRequest& request,
                                    int64_t now);

}  // namespace headcount::server
