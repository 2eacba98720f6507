// Counts by group and step. Each slice is filtered and ranked on the device, so that only rows
// which may be in the answer reach the host.
#include "engine/query/plans.h"
#include "engine/query/ranking.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// More keys can lower an estimate a little. A cumulative count holds its level instead.
void HoldLevels(Scratch& scratch, const Slice& slice, const Estimate* levels, Estimate* counts) {
  scratch->ForEach(slice.groups, [=] HEADCOUNT_KERNEL(size_t group) {
    Estimate level = slice.first_step == 0 ? Estimate() : levels[slice.first_group + group];
    for (uint32_t row = group; row < slice.rows(); row += slice.groups) {
      Estimate& count = counts[row];
      count.distinct = level.distinct = std::max(count.distinct, level.distinct);
      count.upper = std::max(count.upper, count.distinct);
    }
  });
}

// How each picked row's own step compares with everything before it.
const Parts* CompareWithEarlier(Scratch& scratch, Picked rows, const Cell* earlier,
                                const Cell* own) {
  auto* pairs = scratch.Take<Cell>(size_t{2} * rows.count);
  scratch->ForEach(rows.count, [=] HEADCOUNT_KERNEL(size_t i) {
    pairs[2 * i] = earlier[rows.rows[i]];
    pairs[2 * i + 1] = own[rows.rows[i]];
  });
  const Comparison* comparisons = Compare(scratch, pairs, rows.count);
  auto* parts = scratch.Take<Parts>(rows.count);
  scratch->ForEach(rows.count, [=] HEADCOUNT_KERNEL(size_t i) { parts[i] = comparisons[i].parts; });
  return parts;
}

void Reserve(const Scratch& scratch, const CountQuery& query, CountResult& result, size_t rows) {
  ReserveRows(scratch, result, rows, query.stepping.cumulative ? sizeof(Parts) : 0);
  if (query.stepping.cumulative) result.arrivals.reserve(result.rows.capacity());
}

void CountSlice(Scratch& scratch, const GroupedCells& grouped, const Groups& groups,
                const CountQuery& query, const Slice& slice, Estimate* levels,
                CountResult& result) {
  const bool cumulative = query.stepping.cumulative;
  const auto steps = std::span(result.timeline.steps).subspan(slice.first_step, slice.steps);
  const auto reads = std::span(result.timeline.reads).subspan(slice.first_step, slice.steps);
  std::vector<Span> spans(reads.begin(), reads.end());
  // One more step in front: everything before the slice.
  if (cumulative) spans.insert(spans.begin(), {reads.front().start, steps.front().start});
  const Cell* earlier = nullptr;
  Counted counted{{slice.rows(), {}}};
  if (!cumulative && !AnyOverlap(spans) && HasFewContenders(query, slice)) {
    Fold fold = grouped.Measure(scratch, groups, slice, spans);
    counted = CountContenders(scratch, fold, query, slice);
  } else {
    earlier = grouped.Unions(scratch, groups, slice, 0, spans);
    counted.cells = earlier + (cumulative ? slice.groups : 0);
    counted.counts = CountKeys(scratch, counted.cells, slice.rows());
  }
  const Cell* cells = counted.cells;
  Estimate* counts = counted.counts;
  if (cumulative) HoldLevels(scratch, slice, levels, counts);

  Picked picked = ChooseRows(scratch, counted, query, slice);
  if (query.limit > 0) picked.count = std::min<uint64_t>(picked.count, query.limit);

  const GroupTable table = groups.table;
  const auto first = static_cast<uint32_t>(groups.first);
  auto* rows = scratch.Take<CountRow>(picked.count);
  auto* keys = scratch.Take<int64_t>(size_t{picked.count} * query.by.size());
  scratch->ForEach(picked.count, [=] HEADCOUNT_KERNEL(size_t i) {
    const uint32_t row = picked.rows[i];
    rows[i] = {slice.StepOf(row), first + slice.GroupOf(row), counts[row], cells[row].totals,
               cells[row].sketch.imported()};
    CopyKey(table, slice.GroupOf(row), keys, i);
  });
  const Parts* arrivals = cumulative && picked.count > 0
                              ? CompareWithEarlier(scratch, picked, earlier,
                                                   grouped.Unions(scratch, groups, slice, 0, steps))
                              : nullptr;

  Reserve(scratch, query, result, result.rows.size() + picked.count);
  AppendRows(scratch, result, rows, keys, picked.count);
  if (!cumulative) return;
  scratch.ReadInto(result.arrivals, arrivals, picked.count);
  scratch->Copy(levels + slice.first_group, counts + slice.rows() - slice.groups,
                slice.groups * sizeof(Estimate));
}

// Merges what the slices gave.
void Settle(const CountQuery& query, CountResult& result) {
  std::vector<uint32_t> order = OrderOf(result.rows, [&](const CountRow& a, const CountRow& b) {
    if (a.step != b.step) return a.step < b.step;
    if (query.top == 0) return a.group < b.group;
    return std::pair(RankWords(query.measure, a.count.distinct, a.totals), a.group) <
           std::pair(RankWords(query.measure, b.count.distinct, b.totals), b.group);
  });
  if (query.top > 0) {
    std::vector<uint32_t> kept;
    for (size_t i = 0; i < order.size(); ++i) {
      if (i < query.top || result.rows[order[i - query.top]].step != result.rows[order[i]].step) {
        kept.push_back(order[i]);
      }
    }
    order = std::move(kept);
  }
  if (query.limit > 0 && order.size() > query.limit) order.resize(query.limit);
  Rearrange(result.rows, 1, order);
  Rearrange(result.keys, query.by.size(), order);
  Rearrange(result.arrivals, 1, order);
}

}  // namespace

CountResult RunCount(Scratch& scratch, const CountQuery& query) {
  const Side* sides[] = {&query.side};
  const GroupedCells grouped(scratch, sides, query.by,
                             {.by_time = query.stepping.every.has_value(),
                              .read_from = FirstRead(query.stepping, query.side.selection.range)});
  if (query.measure == Measure::kSum &&
      !query.side.sources.front().table->schema().value_decimals) {
    throw Refusal{absl::InvalidArgumentError("measure: the counter has no values to sum")};
  }
  CountResult result;
  result.by = grouped.by();
  SetTimeline(scratch, result, grouped.LayOutSteps(scratch, query.stepping));
  const bool stops_early = query.limit > 0 && query.top == 0;
  const size_t steps = result.timeline.steps.size();
  const bool streams = query.take_early && steps == 1 && query.limit == 0 && query.top == 0;
  grouped.ForEachRange(scratch, [&](Scratch& of_range, const Groups& groups) {
    LimitExamined(steps, groups);
    auto* levels = of_range.Take<Estimate>(query.stepping.cumulative ? groups.count : 0);
    if (!streams && query.at_least == 0 && query.limit == 0 && query.top == 0) {
      Reserve(scratch, query, result, steps * (groups.first + groups.count));
    }
    // With several steps, a later range has rows that come before some of this one's.
    const size_t enough = query.limit + (steps > 1 ? result.rows.size() : 0);
    const auto visit = [&](Scratch& own, const Slice& slice, bool is_settled) {
      if (streams && !result.rows.empty()) {
        OrThrow(query.take_early(result));
        result = {{result.by, result.timeline}};
      }
      CountSlice(own, grouped, groups, query, slice, levels, result);
      return !(stops_early && is_settled && result.rows.size() >= enough);
    };
    ForEachSlice(of_range, steps, groups.count, stops_early, visit,
                 query.top > 0 ? kMostSliceRows : kUsualSliceRows);
    if (query.top > 0 || stops_early) Settle(query, result);
    return !(stops_early && steps == 1 && result.rows.size() >= query.limit);
  });
  Settle(query, result);
  return result;
}

}  // namespace headcount::HEADCOUNT_BACKEND
