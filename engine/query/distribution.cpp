// How counts are spread: over a query's groups, or over the runs of sorted keys.
#include <cmath>

#include "engine/query/plans.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr uint32_t kBins = 65;
constexpr size_t kMaxQuantiles = 1000;

struct Occurrence {
  uint64_t count;
  uint64_t times;
};

// In order of count. Counts that add up to n take at most sqrt(2n) different values.
using Histogram = std::vector<Occurrence>;

Histogram Occurrences(Scratch& parent, const int64_t* counts, uint32_t length) {
  Scratch scratch = parent.Nested();
  RunStarts runs;
  const Permutation order = SortRows(scratch, {counts, 1, 1}, length, &runs);
  auto* found = scratch.Take<Occurrence>(runs.count);
  scratch->ForEach(runs.count, [=] HEADCOUNT_KERNEL(size_t run) {
    found[run] = {static_cast<uint64_t>(counts[order[runs.offsets[run]]]),
                  runs.offsets[run + 1] - runs.offsets[run]};
  });
  Histogram host;
  scratch.ReadInto(host, found, runs.count);
  return host;
}

void AddOccurrences(const Histogram& more, Histogram& histogram) {
  Histogram sum;
  sum.reserve(histogram.size() + more.size());
  auto next = more.begin();
  for (Occurrence own : histogram) {
    while (next != more.end() && next->count < own.count) sum.push_back(*next++);
    if (next != more.end() && next->count == own.count) own.times += next++->times;
    sum.push_back(own);
  }
  sum.insert(sum.end(), next, more.end());
  histogram = std::move(sum);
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
  const Histogram of_distinct = Occurrences(scratch, distinct, groups);
  AddOccurrences(Occurrences(scratch, events, groups), all.events);
  AddOccurrences(of_distinct, all.distinct);
}

void Summarise(const Histogram& distinct, const std::vector<double>& quantiles,
               DistributionResult& result) {
  result.bins.resize(kBins);
  std::vector<uint64_t> last_places;
  for (const auto& [count, times] : distinct) {
    result.bins[BitWidth(count)] += times;
    last_places.push_back(result.groups += times);
  }
  for (const double quantile : quantiles) {
    // The small allowance keeps 0.07 * 100 from counting as more than 7.
    const double place = std::ceil(quantile * static_cast<double>(result.groups) * (1 - 1e-15));
    const auto found =
        std::lower_bound(last_places.begin(), last_places.end(), static_cast<uint64_t>(place));
    result.quantiles.push_back(distinct[found - last_places.begin()].count);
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
    const auto count = [&](Scratch& own, const Slice& slice, bool /*is_settled*/) {
      CountGroups(own, grouped.Unions(own, groups, slice, 0, {}), slice.groups, doubts, counts);
      return true;
    };
    ForEachSlice(of_range, 1, groups.count, false, count, kMostSliceRows);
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
  return {runs.count, SpreadOf(Occurrences(scratch, lengths, runs.count)).entropy_bits};
}

}  // namespace headcount::HEADCOUNT_BACKEND
