// How counts are spread: over a query's groups, or over the runs of sorted keys.
#include <cmath>

#include "engine/query/plans.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr uint32_t kBins = 65;
constexpr size_t kMaxQuantiles = 1000;

struct Spread {
  uint64_t events = 0;
  double entropy_bits = 0;
};

struct Partial {
  uint64_t events = 0;
  double weighted_logs = 0;
};

// Sums in fixed blocks and then in order, so that every back end rounds alike.
Spread SpreadOf(Scratch& parent, const uint64_t* events, uint32_t count) {
  constexpr uint32_t kBlock = 256;
  Scratch scratch = parent.Nested();
  const uint32_t blocks = (count + kBlock - 1) / kBlock;
  auto* partials = scratch.Take<Partial>(blocks);
  scratch->ForEach(blocks, [=] HEADCOUNT_KERNEL(size_t block) {
    Partial sum;
    for (size_t i = block * kBlock; i < count && i < (block + 1) * kBlock; ++i) {
      sum.events += events[i];
      const auto share = static_cast<double>(events[i]);
      if (events[i] > 1) sum.weighted_logs += share * Log(share);
    }
    partials[block] = sum;
  });
  std::vector<Partial> host;
  scratch.ReadInto(host, partials, blocks);
  Spread total;
  double weighted_logs = 0;
  for (const Partial& partial : host) {
    total.events += partial.events;
    weighted_logs += partial.weighted_logs;
  }
  if (total.events == 0 || count < 2) return total;
  const auto all = static_cast<double>(total.events);
  total.entropy_bits = std::max(0.0, (Log(all) - weighted_logs / all) / kLn2);
  return total;
}

enum Doubt : int { kInexact, kHasImport, kDoubts };

void CountGroups(Scratch& scratch, const GroupedCells& grouped, const Slice& slice,
                 int64_t* distinct, uint64_t* events, uint32_t* doubts) {
  const Span always[] = {{}};
  const Cell* cells = grouped.Unions(scratch, slice, 0, always);
  const Estimate* counts = CountKeys(scratch, cells, slice.groups);
  scratch->ForEach(slice.groups, [=] HEADCOUNT_KERNEL(size_t i) {
    distinct[slice.first_group + i] = std::min<uint64_t>(counts[i].distinct, INT64_MAX);
    events[slice.first_group + i] = cells[i].totals.events;
    Everyone::Max(doubts + kInexact, counts[i].exact ? 0U : 1U);
    Everyone::Max(doubts + kHasImport, cells[i].sketch.imported() ? 1U : 0U);
  });
}

// Quantiles need the counts sorted, and then each bin is one binary search.
void Summarise(Scratch& scratch, const int64_t* distinct, uint32_t groups,
               const std::vector<double>& quantiles, DistributionResult& result) {
  const Permutation order = SortRows(scratch, {distinct, 1, 1}, groups).order;
  std::vector<uint64_t> host(kBins);
  for (const double quantile : quantiles) {
    // The small allowance keeps 0.07 * 100 from counting as more than 7.
    host.push_back(std::max(std::ceil(quantile * groups * (1 - 1e-15)), 1.0) - 1);
  }
  uint64_t* found = scratch.Copy(host);
  scratch->ForEach(host.size(), [=] HEADCOUNT_KERNEL(size_t i) {
    found[i] = i >= kBins ? distinct[order[found[i]]] : Bisect(0, groups, [&](uint32_t k) {
      return BitWidth(distinct[order[k]]) <= i;
    });
  });
  scratch->Download(host.data(), found, host.size() * sizeof(uint64_t));
  for (uint32_t bin = 0; bin < kBins; ++bin) {
    result.bins.push_back(host[bin] - (bin == 0 ? 0 : host[bin - 1]));
  }
  result.quantiles.assign(host.begin() + kBins, host.end());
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
  const uint32_t groups = grouped.groups();
  if (groups == 0) return {};

  auto* distinct = scratch.Take<int64_t>(groups);
  auto* events = scratch.Take<uint64_t>(groups);
  auto* doubts = scratch.Filled<uint32_t>(kDoubts, 0);
  ForEachSlice(scratch, 1, groups, false, [&](Scratch& own, const Slice& slice, bool /*settled*/) {
    CountGroups(own, grouped, slice, distinct, events, doubts);
    return true;
  });
  const Spread spread = SpreadOf(scratch, events, groups);
  DistributionResult result{.groups = groups,
                            .events = spread.events,
                            .entropy_bits = spread.entropy_bits,
                            .exact = scratch.Read(doubts + kInexact) == 0,
                            .imported = scratch.Read(doubts + kHasImport) != 0};
  Summarise(scratch, distinct, groups, query.quantiles, result);
  return result;
}

Census RunCensus(Scratch& scratch, std::span<const int64_t> keys) {
  if (keys.size() > kMaxCells) {
    throw Refusal{absl::InvalidArgumentError("an exact count takes at most 2^30 keys")};
  }
  const auto* words = reinterpret_cast<const uint64_t*>(scratch.View(keys));
  const RunStarts runs = SortAndEncode(scratch, words, keys.size()).runs;
  auto* lengths = scratch.Take<uint64_t>(runs.count);
  scratch->ForEach(runs.count, [=] HEADCOUNT_KERNEL(size_t run) {
    lengths[run] = runs.offsets[run + 1] - runs.offsets[run];
  });
  return {runs.count, SpreadOf(scratch, lengths, runs.count).entropy_bits};
}

}  // namespace headcount::HEADCOUNT_BACKEND
