// Cuts a query's rows into pieces that fit in memory.
#pragma once

#include "absl/functional/function_ref.h"
#include "engine/primitives/scratch.h"

namespace headcount::HEADCOUNT_BACKEND {

// A rectangle of a query's rows. Its cells are laid out step by step, `groups` to a step.
struct Slice {
  uint32_t first_step;
  uint32_t steps;
  uint32_t first_group;
  uint32_t groups;

  HEADCOUNT_HD uint32_t rows() const { return steps * groups; }
  HEADCOUNT_HD uint32_t StepOf(uint32_t row) const { return first_step + row / groups; }
  HEADCOUNT_HD uint32_t GroupOf(uint32_t row) const { return first_group + row % groups; }
};

inline constexpr size_t kUsualSliceRows = size_t{1} << 22;
// For rows that stay on the device. Each slice may have to scan every cell.
inline constexpr size_t kMostSliceRows = 2 * Device::kHotCells;

// Covers steps x groups with slices until `visit` returns false. Each group's steps come in order.
// `visit` is told whether no later slice holds an earlier row. A slice that runs out of memory is
// tried again in halves, so `visit` must change nothing before its last allocation. With `gradual`,
// the first slices are small.
using SliceVisitor = absl::FunctionRef<bool(Scratch&, const Slice&, bool is_settled)>;
void ForEachSlice(const Scratch& scratch, size_t steps, uint32_t groups, bool gradual,
                  SliceVisitor visit, size_t row_limit = kUsualSliceRows);

}  // namespace headcount::HEADCOUNT_BACKEND
