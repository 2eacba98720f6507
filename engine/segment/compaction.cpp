#include "engine/segment/compaction.h"

#include <map>

namespace headcount {
namespace {

using Dated = History::Dated<Segment>;

constexpr int64_t kDaySeconds = 86'400;
// Smaller segments count as this large, so that they do not make many tiers.
constexpr uint64_t kLeastTierBytes = uint64_t{64} << 10;

// The one to which a compaction would move the window's cells.
int64_t PartitionOf(const History& history, int64_t window, int64_t seconds) {
  return seconds == 0 ? 0 : FloorDivide(history.windows->Floor(window), seconds);
}

std::map<int64_t, std::vector<Dated>> ByFirstPartition(const History& history, int64_t seconds) {
  std::map<int64_t, std::vector<Dated>> partitions;
  for (const Dated& segment : history.segments) {
    partitions[PartitionOf(history, segment.item->box.first_window, seconds)].push_back(segment);
  }
  return partitions;
}

// How many of these, from the smallest up, to merge: the most in which the largest has no more than
// twice the share of one among the least number of equal inputs.
size_t WorthMerging(std::span<const Dated> ascending, const CompactionRules& rules) {
  size_t best = 0;
  uint64_t bytes = 0;
  uint64_t weight = 0;
  for (size_t i = 0; i < ascending.size(); ++i) {
    bytes += ascending[i].item->place.bytes;
    if (bytes > rules.most_bytes) break;
    const uint64_t own = std::max(ascending[i].item->place.bytes, kLeastTierBytes);
    weight += own;
    if (i + 1 >= rules.least_inputs && own * (rules.least_inputs / 2) <= weight) best = i + 1;
  }
  return best;
}

}  // namespace

int64_t PartitionSeconds(const Schema& schema, int64_t retain_seconds) {
  if (!schema.windowed()) return 0;
  const int64_t most =
      retain_seconds == 0 ? kDaySeconds : std::min(kDaySeconds, retain_seconds / 4);
  return std::max<int64_t>(most / schema.window_seconds, 1) * schema.window_seconds;
}

std::vector<History> PlanCompactions(const History& history, const CompactionRules& rules) {
  std::vector<History> plans;
  for (auto& [partition, segments] : ByFirstPartition(history, rules.partition_seconds)) {
    std::ranges::sort(segments, {}, [](const Dated& segment) { return segment.item->place.bytes; });
    const size_t merged = WorthMerging(segments, rules);
    for (size_t i = 0; i < segments.size(); ++i) {
      if (i >= merged && !(rules.must_rewrite && rules.must_rewrite(segments[i]))) continue;
      if (i == 0 || i >= merged) plans.push_back(history.Emptied());
      plans.back().segments.push_back(segments[i]);
    }
  }
  return plans;
}

// A wide window takes in its partition's other segments. One that starts within a day also spills
// into the next partition, which then waits a round, so that each ends up with one segment.
std::vector<History> PlanRollUps(const History& history, const CompactionRules& rules) {
  const Windows& windows = *history.windows;
  std::vector<History> plans;
  if (windows.runs().empty()) return plans;
  int64_t reach = INT64_MIN;
  uint64_t bytes = 0;
  for (const auto& [partition, segments] : ByFirstPartition(history, rules.partition_seconds)) {
    const auto is_due = [&](const Dated& segment) {
      return segment.item->box.last_window < windows.wide().end &&
             segment.item->AwaitsRollUp(windows);
    };
    const bool starts = partition > reach;
    if (starts && std::ranges::none_of(segments, is_due)) continue;
    if (starts) {
      plans.push_back(history.Emptied());
      bytes = 0;
    }
    for (const bool takes_due : {true, false}) {
      for (const Dated& segment : segments) {
        if (takes_due ? !starts || !is_due(segment) : segment.item->AwaitsRollUp(windows)) continue;
        bytes += segment.item->place.bytes;
        if (bytes > rules.most_bytes && !plans.back().segments.empty()) continue;
        plans.back().segments.push_back(segment);
        const int64_t last = segment.item->box.last_window;
        if (takes_due) reach = std::max(reach, PartitionOf(history, last, rules.partition_seconds));
      }
    }
  }
  return plans;
}

uint64_t LeastBytes(const History& history, int64_t partition_seconds) {
  uint64_t bytes = 0;
  for (const auto& [partition, segments] : ByFirstPartition(history, partition_seconds)) {
    uint64_t largest = 0;
    for (const auto& [segment, epoch] : segments) {
      if (epoch < history.epoch || segment->box.first_window < history.watermark ||
          segment->AwaitsRollUp(*history.windows)) {
        continue;
      }
      largest = std::max(largest, segment->place.bytes);
    }
    bytes += largest;
  }
  return bytes;
}

std::vector<History> PlanFullCompaction(const History& history, int64_t partition_seconds) {
  // Segments from before a change of the retention may span partitions, and so join them.
  std::vector<History> plans;
  int64_t reach = INT64_MIN;
  for (const auto& [partition, segments] : ByFirstPartition(history, partition_seconds)) {
    if (partition > reach) plans.push_back(history.Emptied());
    for (const Dated& segment : segments) {
      plans.back().segments.push_back(segment);
      reach =
          std::max(reach, PartitionOf(history, segment.item->box.last_window, partition_seconds));
    }
  }
  std::erase_if(plans, [&](const History& plan) {
    const Box& box = plan.segments.front().item->box;
    return plan.segments.size() == 1 && plan.segments.front().epoch == history.epoch &&
           box.first_window >= history.watermark &&
           !plan.segments.front().item->AwaitsRollUp(*history.windows) &&
           PartitionOf(history, box.first_window, partition_seconds) ==
               PartitionOf(history, box.last_window, partition_seconds);
  });
  return plans;
}

}  // namespace headcount
