// Which segments to merge, and when.
//
// Merging is by size within a partition: a segment is rewritten only into one at least twice as
// large, so that both the number of segments and the rewrites of a cell stay logarithmic.
#pragma once

#include "engine/segment/history.h"

namespace headcount {

// About a day, but whole windows, and no more than a quarter of a retention. 0 without windows.
int64_t PartitionSeconds(const Schema& schema, int64_t retain_seconds);

struct CompactionRules {
  int64_t partition_seconds = 0;
  // How many segments of like size are worth merging.
  size_t least_inputs = 4;
  uint64_t most_bytes = UINT64_MAX;
  // Segments for which it is true are rewritten, if only alone.
  std::function<bool(const History::Dated<Segment>&)> must_rewrite;
};

// Each is the part of `history` that one compaction reads. No two share a segment.
std::vector<History> PlanCompactions(const History& history, const CompactionRules& rules);

// Those that widen the windows of segments which lie wholly in rolled-up time. Once they have run,
// there may be more.
std::vector<History> PlanRollUps(const History& history, const CompactionRules& rules);

// The least that the segments would take after a full compaction, as far as their sizes tell.
uint64_t LeastBytes(const History& history, int64_t partition_seconds);

// Those that leave each partition one segment, with nothing hidden, expired or left to roll up.
std::vector<History> PlanFullCompaction(const History& history, int64_t partition_seconds);

}  // namespace headcount
