// Holds each step of b against the whole of a, group by group.
#include "engine/query/plans.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

void OverlapSlice(Scratch& scratch, const GroupedCells& grouped, const Groups& groups,
                  const Slice& slice, bool has_steps, OverlapResult& result) {
  const Span always[] = {{}};
  const auto steps =
      std::span<const Span>(result.timeline.steps).subspan(slice.first_step, slice.steps);
  const Cell* a = grouped.Unions(scratch, groups, slice, 0, always);
  const Cell* b = grouped.Unions(scratch, groups, slice, 1, has_steps ? steps : always);
  auto* pairs = scratch.Take<Cell>(size_t{2} * slice.rows());
  scratch->ForEach(slice.rows(), [=] HEADCOUNT_KERNEL(size_t i) {
    pairs[2 * i] = a[i % slice.groups];
    pairs[2 * i + 1] = b[i];
  });
  const Comparison* comparisons = Compare(scratch, pairs, slice.rows());

  const GroupTable table = groups.table;
  const auto first = static_cast<uint32_t>(groups.first);
  auto* rows = scratch.Take<OverlapRow>(slice.rows());
  auto* keys = scratch.Take<int64_t>(size_t{slice.rows()} * result.by.size());
  scratch->ForEach(slice.rows(), [=] HEADCOUNT_KERNEL(size_t i) {
    const Comparison& found = comparisons[i];
    rows[i] = {slice.StepOf(i), first + slice.GroupOf(i), found.a, found.b, found.either,
               found.parts};
    CopyKey(table, slice.GroupOf(i), keys, i);
  });
  AppendRows(scratch, result, rows, keys, slice.rows());
}

}  // namespace

OverlapResult RunOverlap(Scratch& scratch, const OverlapQuery& query) {
  const Side* sides[] = {&query.side, &query.b};
  const bool has_steps = query.stepping.every.has_value();
  const GroupedCells grouped(scratch, sides, query.by, {.by_time = has_steps});
  OverlapResult result;
  result.by = grouped.by();
  SetTimeline(scratch, result, grouped.LayOutSteps(scratch, query.stepping));
  const size_t steps = result.timeline.steps.size();
  grouped.ForEachRange(scratch, [&](Scratch& of_range, const Groups& groups) {
    ReserveRows(scratch, result, steps * (groups.first + groups.count));
    ForEachSlice(of_range, steps, groups.count, false,
                 [&](Scratch& own, const Slice& slice, bool /*is_settled*/) {
                   OverlapSlice(own, grouped, groups, slice, has_steps, result);
                   return true;
                 });
    return true;
  });
  const auto order = OrderOf(result.rows, [](const OverlapRow& x, const OverlapRow& y) {
    return std::pair(x.step, x.group) < std::pair(y.step, y.group);
  });
  Rearrange(result.rows, 1, order);
  Rearrange(result.keys, query.by.size(), order);
  return result;
}

}  // namespace headcount::HEADCOUNT_BACKEND
