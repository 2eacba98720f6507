// Holds each step of b against the whole of a or against its steps, group by group.
#include "engine/query/plans.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

struct StepPair {
  uint32_t a;
  uint32_t b;
};

// In the order of the answer.
std::vector<StepPair> PairSteps(const OverlapQuery& query, uint32_t steps) {
  const uint32_t reach = query.pairing == Pairing::kEarlierSteps ? query.reach : 0;
  std::vector<StepPair> pairs;
  for (uint32_t a = 0; a < steps; ++a) {
    for (uint32_t b = a; b < steps && b - a <= reach; ++b) {
      pairs.push_back({query.pairing == Pairing::kWholeOfA ? 0 : a, b});
    }
    if (pairs.size() <= kMaxSteps) continue;
    throw Refusal{absl::InvalidArgumentError(
        absl::StrCat("every: the cohorts have more than ", kMaxSteps,
                     " steps in all; use a longer step, a shorter range or fewer periods"))};
  }
  return pairs;
}

// The slice's steps are pairs.
void OverlapSlice(Scratch& scratch, const GroupedCells& grouped, const Groups& groups,
                  const Slice& slice, std::span<const StepPair> all, OverlapResult& result) {
  const auto own = all.subspan(slice.first_step, slice.steps);
  StepPair first_steps = own.front();
  StepPair last_steps = own.back();
  for (const StepPair& pair : own) {
    first_steps.b = std::min(first_steps.b, pair.b);
    last_steps.b = std::max(last_steps.b, pair.b);
  }
  const auto unions = [&](uint32_t side, uint32_t first, uint32_t last) {
    return grouped.Unions(scratch, groups, slice, side,
                          std::span(result.timeline.steps).subspan(first, last - first + 1));
  };
  const Cell* a = unions(0, first_steps.a, last_steps.a);
  const Cell* b = unions(1, first_steps.b, last_steps.b);
  const StepPair* steps = scratch.View(own);
  auto* pairs = scratch.Take<Cell>(size_t{2} * slice.rows());
  scratch->ForEach(slice.rows(), [=] HEADCOUNT_KERNEL(size_t i) {
    const StepPair step = steps[i / slice.groups];
    pairs[2 * i] = a[size_t{step.a - first_steps.a} * slice.groups + i % slice.groups];
    pairs[2 * i + 1] = b[size_t{step.b - first_steps.b} * slice.groups + i % slice.groups];
  });
  const Comparison* comparisons = Compare(scratch, pairs, slice.rows());

  const GroupTable table = groups.table;
  const auto first = static_cast<uint32_t>(groups.first);
  auto* rows = scratch.Take<OverlapRow>(slice.rows());
  auto* keys = scratch.Take<int64_t>(size_t{slice.rows()} * result.by.size());
  scratch->ForEach(slice.rows(), [=] HEADCOUNT_KERNEL(size_t i) {
    const Comparison& found = comparisons[i];
    const StepPair step = steps[i / slice.groups];
    rows[i] = {step.b, first + slice.GroupOf(i), found.a, found.b, found.either, found.parts,
               step.a};
    CopyKey(table, slice.GroupOf(i), keys, i);
  });
  AppendRows(scratch, result, rows, keys, slice.rows());
}

}  // namespace

OverlapResult RunOverlap(Scratch& scratch, const OverlapQuery& query) {
  const Side* sides[] = {&query.side, &query.b};
  const bool has_steps = query.stepping.every.has_value();
  const bool steps_both = query.pairing != Pairing::kWholeOfA;
  if (steps_both && !has_steps) {
    throw Refusal{absl::InvalidArgumentError("every: give a step, such as 1w")};
  }
  if (steps_both && query.side.selection.range != query.b.selection.range) {
    throw Refusal{absl::InvalidArgumentError(
        "steps go through both sides, so the two must have the same range")};
  }
  const GroupedCells grouped(scratch, sides, query.by,
                             {.by_time = has_steps, .steps_both = steps_both});
  OverlapResult result;
  result.by = grouped.by();
  SetTimeline(scratch, result, grouped.LayOutSteps(scratch, query.stepping));
  const std::vector<StepPair> pairs = PairSteps(query, result.timeline.steps.size());
  const size_t steps = pairs.size();
  grouped.ForEachRange(scratch, [&](Scratch& of_range, const Groups& groups) {
    ReserveRows(scratch, result, steps * (groups.first + groups.count));
    ForEachSlice(of_range, steps, groups.count, false,
                 [&](Scratch& own, const Slice& slice, bool /*is_settled*/) {
                   OverlapSlice(own, grouped, groups, slice, pairs, result);
                   return true;
                 });
    return true;
  });
  const auto order = OrderOf(result.rows, [](const OverlapRow& x, const OverlapRow& y) {
    return std::tuple(x.step_of_a, x.step, x.group) < std::tuple(y.step_of_a, y.step, y.group);
  });
  Rearrange(result.rows, 1, order);
  Rearrange(result.keys, query.by.size(), order);
  return result;
}

}  // namespace headcount::HEADCOUNT_BACKEND
