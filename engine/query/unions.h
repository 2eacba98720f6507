// Unions of cells, and their counts. A result may point into its inputs' sketches.
#pragma once

#include "engine/primitives/sorting.h"

namespace headcount::HEADCOUNT_BACKEND {

struct Range {
  uint32_t begin;
  uint32_t end;
};

struct Members {
  const Cell* cells;
  Permutation order;
  uint32_t longest;  // No range of them is longer.

  HEADCOUNT_DEVICE const Cell& operator[](size_t i) const { return cells[order[i]]; }
};

// One cell for each range of members, with their sketches merged and their totals added. Throws
// Refusal if there are several and they would be too large to make at once.
const Cell* Unite(Scratch& scratch, Members members, const Range* ranges, uint32_t count,
                  int max_precision = kMaxPrecision);

// `cells` holds `groups` cells for each of `length` places in time, one place after another. Gives
// the same for each of the ranges of places, whose ends both ascend. However much they overlap, the
// work is in proportion to the cells plus the results.
const Cell* UniteSliding(Scratch& scratch, const Cell* cells, uint32_t groups, uint32_t length,
                         const std::vector<Range>& ranges);

Estimate* CountKeys(Scratch& scratch, const Cell* cells, uint32_t count);

struct Comparison {
  Estimate a;
  Estimate b;
  Estimate either;
  Parts parts;
};

// Compares pairs[2i] with pairs[2i + 1].
const Comparison* Compare(Scratch& scratch, const Cell* pairs, uint32_t count);

// Throws Refusal if one of several results needs more than a round of unions may take.
void LimitRound(const Scratch& scratch, uint64_t bytes, uint32_t results);

}  // namespace headcount::HEADCOUNT_BACKEND
