#include "engine/query/slices.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr size_t kBytesPerRow = 192;  // About, less its sketch.
// Each step of a slice takes a few hundred bytes on the host, which no budget counts.
constexpr uint32_t kMaxSliceSteps = 1U << 14;
constexpr uint32_t kFirstSliceRows = 8;

// Many steps of few groups share the most work, so groups are halved first.
bool VisitInHalves(const Scratch& scratch, const Slice& slice, bool is_settled,
                   SliceVisitor visit) {
  try {
    scratch.CheckInterruption();
    Scratch own = scratch.Nested();
    return visit(own, slice, is_settled);
  } catch (const Refusal& refusal) {
    if (!absl::IsResourceExhausted(refusal.status) || slice.rows() == 1) throw;
  }
  Slice first = slice;
  Slice second = slice;
  if (slice.groups > 1) {
    first.groups /= 2;
    second.first_group += first.groups;
    second.groups -= first.groups;
  } else {
    first.steps /= 2;
    second.first_step += first.steps;
    second.steps -= first.steps;
  }
  return VisitInHalves(scratch, first, is_settled && slice.steps == 1, visit) &&
         VisitInHalves(scratch, second, is_settled, visit);
}

}  // namespace

void ForEachSlice(const Scratch& scratch, size_t steps, uint32_t groups, bool gradual,
                  SliceVisitor visit, size_t row_limit) {
  // One query leaves room for others, and for flushes.
  const uint32_t most_rows =
      std::clamp<size_t>(std::min(scratch.budget().limit() / 8 / kBytesPerRow, row_limit),
                         kFirstSliceRows, kMostSliceRows);
  uint32_t rows = gradual ? kFirstSliceRows : most_rows;
  for (Slice slice{}; slice.first_step < steps && groups > 0; slice.first_step += slice.steps) {
    slice.steps =
        std::min<size_t>(steps - slice.first_step, gradual ? std::max(1U, rows / groups) : rows);
    slice.steps = std::min(slice.steps, kMaxSliceSteps);
    for (slice.first_group = 0; slice.first_group < groups; slice.first_group += slice.groups) {
      slice.groups = std::clamp(rows / slice.steps, 1U, groups - slice.first_group);
      const bool is_settled = slice.steps == 1 || slice.first_group + slice.groups == groups;
      if (!VisitInHalves(scratch, slice, is_settled, visit)) return;
      rows = std::min(most_rows, rows * 8);
    }
  }
}

}  // namespace headcount::HEADCOUNT_BACKEND
