// Holds each step of b against the whole of a, group by group.
#include "engine/query/plans.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

void OverlapSlice(Scratch& scratch, const GroupedCells& grouped, const Slice& slice, bool has_steps,
                  OverlapResult& result) {
  const Span always[] = {{}};
  const auto steps =
      std::span<const Span>(result.timeline.steps).subspan(slice.first_step, slice.steps);
  const Cell* a = grouped.Unions(scratch, slice, 0, always);
  const Cell* b = grouped.Unions(scratch, slice, 1, has_steps ? steps : always);
  auto* pairs = scratch.Take<Cell>(size_t{2} * slice.rows());
  scratch->ForEach(slice.rows(), [=] HEADCOUNT_KERNEL(size_t i) {
    pairs[2 * i] = a[i % slice.groups];
    pairs[2 * i + 1] = b[i];
  });
  const Comparison* comparisons = Compare(scratch, pairs, slice.rows());

  const GroupKeys group_keys = grouped.keys();
  auto* rows = scratch.Take<OverlapRow>(slice.rows());
  auto* keys = scratch.Take<int64_t>(size_t{slice.rows()} * group_keys.words.used);
  scratch->ForEach(slice.rows(), [=] HEADCOUNT_KERNEL(size_t i) {
    const Comparison& found = comparisons[i];
    rows[i] = {slice.StepOf(i), slice.GroupOf(i), found.a, found.b, found.either, found.parts};
    group_keys.CopyKey(slice.GroupOf(i), keys, i);
  });
  AppendRows(scratch, result, rows, keys, slice.rows());
}

}  // namespace

OverlapResult RunOverlap(Scratch& scratch, const OverlapQuery& query) {
  const Side* sides[] = {&query.side, &query.b};
  const bool has_steps = query.stepping.every.has_value();
  const GroupedCells grouped(scratch, sides, query.by, {.by_time = has_steps});
  OverlapResult result;
  result.labels = grouped.labels();
  SetTimeline(scratch, result, grouped.LayOutSteps(query.stepping));
  ReserveRows(scratch, result, result.timeline.steps.size() * grouped.groups());
  ForEachSlice(scratch, result.timeline.steps.size(), grouped.groups(), false,
               [&](Scratch& own, const Slice& slice, bool /*is_settled*/) {
                 OverlapSlice(own, grouped, slice, has_steps, result);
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
