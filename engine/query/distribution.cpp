// How counts are spread: over a query's groups, or over the runs of sorted keys.
#include <cmath>
#include <map>

#include "engine/query/plans.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr uint32_t kBins = 65;
constexpr size_t kMaxQuantiles = 1000;

// How often each count occurs. Counts that add up to n take at most sqrt(2n) different values.
using Histogram = std::map<uint64_t, uint64_t>;

struct Occurrence {
  uint64_t count;
  uint64_t times;
};

std::vector<Occurrence> Occurrences(Scratch& parent, const int64_t* counts, uint32_t length) {
  Scratch scratch = parent.Nested();
  RunStarts runs;
  const Permutation order = SortRows(scratch, {counts, 1, 1}, length, &runs);
  auto* found = scratch.Take<Occurrence>(runs.count);
  scratch->ForEach(runs.count, [=] HEADCOUNT_KERNEL(size_t run) {
    found[run] = {static_cast<uint64_t>(counts[order[runs.offsets[run]]]),
                  runs.offsets[run + 1] - runs.offsets[run]};
  });
  std::vector<Occurrence> host;
  scratch.ReadInto(host, found, runs.count);
  return host;
}

void AddOccurrences(const std::vector<Occurrence>& more, Histogram& histogram) {
  for (const Occurrence& occurrence : more) histogram[occurrence.count] += occurrence.times;
}

struct Spread {
  uint64_t events = 0;
  double entropy_bits = 0;
};

Spread SpreadOf(const Histogram& events) {
  Spread total;
  uint64_t groups = 0;
  double weighted_logs = 0;
  for (const auto& [count, times] : events) {
    groups += times;
    total.events += count * times;
    const auto share = static_cast<double>(count);
    if (count > 1) weighted_logs += static_cast<double>(times) * share * Log(share);
  }
  if (total.events == 0 || groups < 2) return total;
  const auto all = static_cast<double>(total.events);
  total.entropy_bits = std::max(0.0, (Log(all) - weighted_logs / all) / kLn2);
  return total;
}

enum Doubt : int { kInexact, kHasImport, kDoubts };

struct GroupCounts {
  Histogram distinct;
  Histogram events;
};

void CountGroups(Scratch& scratch, const Cell* cells, uint32_t groups, uint32_t* doubts,
                 GroupCounts& all) {
  const Estimate* counts = CountKeys(scratch, cells, groups);
  auto* distinct = scratch.Take<int64_t>(groups);
  auto* events = scratch.Take<int64_t>(groups);
  scratch->ForEach(groups, [=] HEADCOUNT_KERNEL(size_t i) {
    distinct[i] = std::min<uint64_t>(counts[i].distinct, INT64_MAX);
    events[i] = cells[i].totals.events;
    Everyone::Max(doubts + kInexact, counts[i].exact ? 0U : 1U);
    Everyone::Max(doubts + kHasImport, cells[i].sketch.imported() ? 1U : 0U);
  });
  const std::vector<Occurrence> of_distinct = Occurrences(scratch, distinct, groups);
  AddOccurrences(Occurrences(scratch, events, groups), all.events);
  AddOccurrences(of_distinct, all.distinct);
}

void Summarise(const Histogram& distinct, const std::vector<double>& quantiles,
               DistributionResult& result) {
  result.bins.resize(kBins);
  Histogram by_last_place;
  for (const auto& [count, times] : distinct) {
    result.bins[BitWidth(count)] += times;
    by_last_place[result.groups += times] = count;
  }
  for (const double quantile : quantiles) {
    // The small allowance keeps 0.07 * 100 from counting as more than 7.
    const double place = std::ceil(quantile * static_cast<double>(result.groups) * (1 - 1e-15));
    result.quantiles.push_back(by_last_place.lower_bound(static_cast<uint64_t>(place))->second);
  }
}

}  // namespace

DistributionResult RunDistribution(Scratch& scratch, const DistributionQuery& query) {
  if (query.by.empty()) {
    throw Refusal{absl::InvalidArgumentError("by: a distribution needs a dimension to group by")};
  }
  if (query.quantiles.size() > kMaxQuantiles ||
      !std::all_of(query.quantiles.begin(), query.quantiles.end(),
                   [](double q) { return q >= 0 && q <= 1; })) {
    throw Refusal{absl::InvalidArgumentError("quantiles: give up to 1000, each from 0 to 1")};
  }
  const Side* sides[] = {&query.side};
  const GroupedCells grouped(scratch, sides, query.by, {});
  auto* doubts = scratch.Filled<uint32_t>(kDoubts, 0);
  GroupCounts counts;
  grouped.ForEachRange(scratch, [&](Scratch& of_range, const Groups& groups) {
    ForEachSlice(of_range, 1, groups.count, false,
                 [&](Scratch& own, const Slice& slice, bool /*is_settled*/) {
                   CountGroups(own, grouped.Unions(own, groups, slice, 0, {}), slice.groups, doubts,
                               counts);
                   return true;
                 });
    return true;
  });
  if (counts.events.empty()) return {};
  const Spread spread = SpreadOf(counts.events);
  DistributionResult result{.events = spread.events,
                            .entropy_bits = spread.entropy_bits,
                            .exact = scratch.Read(doubts + kInexact) == 0,
                            .imported = scratch.Read(doubts + kHasImport) != 0};
  Summarise(counts.distinct, query.quantiles, result);
  return result;
}

Census RunCensus(Scratch& scratch, std::span<const int64_t> keys) {
  if (keys.size() > 1U << 30) {
    throw Refusal{absl::InvalidArgumentError("an exact count takes at most 2^30 keys")};
  }
  const auto* words = reinterpret_cast<const uint64_t*>(scratch.View(keys));
  const RunStarts runs = SortAndEncode(scratch, words, keys.size()).runs;
  auto* lengths = scratch.Take<int64_t>(runs.count);
  scratch->ForEach(runs.count, [=] HEADCOUNT_KERNEL(size_t run) {
    lengths[run] = runs.offsets[run + 1] - runs.offsets[run];
  });
  Histogram events;
  AddOccurrences(Occurrences(scratch, lengths, runs.count), events);
  return {runs.count, SpreadOf(events).entropy_bits};
}

}  // namespace headcount::HEADCOUNT_BACKEND
