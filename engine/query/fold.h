// Folds cells straight into one accumulator for each group and span of time.
//
// A first pass, over the columns alone, adds up each row's totals and learns the shape of its
// union. A second puts the tokens and registers there. A row with more tokens than an exact count
// allows may still have few different ones, so it gets both registers and a table, which it gives
// up when that overflows.
#pragma once

#include "engine/query/groups.h"
#include "engine/query/slices.h"

namespace headcount::HEADCOUNT_BACKEND {

// The union of a side's cells, for each span and each group of the slice. The spans ascend and do
// not overlap; none stands for all time. The unions may point into the cells' own sketches.
const Cell* Fold(Scratch& scratch, const Scan& scan, const Groups& groups, const Slice& slice,
                 uint32_t side, std::span<const Span> spans, int max_precision);

}  // namespace headcount::HEADCOUNT_BACKEND
