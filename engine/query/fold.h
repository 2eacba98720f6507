// Folds cells straight into one accumulator for each row: a group in a span of time.
//
// A first pass, over the columns alone, adds up each row's totals and learns the shape of its
// union. A second puts the tokens and registers there, for the rows that are wanted. A row with
// more tokens than an exact count allows may still have few different ones, so it gets both
// registers and a table, which it gives up when that overflows.
#pragma once

#include "engine/query/accumulators.h"
#include "engine/query/keyed_stretches.h"
#include "engine/query/slices.h"
#include "engine/query/unions.h"

namespace headcount::HEADCOUNT_BACKEND {

// Which row a stretch goes to.
struct RowMap {
  GroupTable table;
  Grouping grouping;
  uint32_t first_group;
  uint32_t groups;
  bool is_by_first_label;            // By which blocks are sorted.
  const uint32_t* places = nullptr;  // If given, a new number for each row, or none.
};

// It lasts as long as the Scratch that it was made with, and so do its unions.
class Fold {
 public:
  // Makes the first pass over a side's cells. The rows are the slice's groups in each span. The
  // spans ascend and do not overlap; none stands for all time. `picks_rows` says that only some of
  // them will be united.
  Fold(Scratch& scratch, const Scan& scan, const Groups& groups, const Slice& slice, uint32_t side,
       std::span<const Span> spans, bool picks_rows = false);

  const Tally* tallies() const { return tallies_; }

  // One cell for each of these rows. They may point into the cells' own sketches.
  const Cell* Unite(Picked rows, int max_precision = kMaxPrecision);

 private:
  Scratch& scratch_;
  Scratch own_;
  const uint32_t rows_;
  const RowMap map_;
  const Entries entries_;
  Pass pass_;
  const Tally* tallies_ = nullptr;
  // The rows that each tile adds to, if every pass has the same tiles.
  Range* reaches_ = nullptr;
};

}  // namespace headcount::HEADCOUNT_BACKEND
