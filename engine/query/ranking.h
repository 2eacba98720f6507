// Chooses the rows of a slice that `top` and `at_least` ask for.
#pragma once

#include <array>

#include "engine/query/fold.h"

namespace headcount::HEADCOUNT_BACKEND {

// Two words that sort the greatest row first.
HEADCOUNT_HD std::array<int64_t, 2> RankWords(Measure measure, uint64_t distinct,
                                              const Totals& totals) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  const auto descending = [](uint64_t value) { return static_cast<int64_t>(~value ^ kSign); };
  if (measure == Measure::kDistinct) return {0, descending(distinct)};
  if (measure == Measure::kEvents) return {0, descending(totals.events)};
  if (!totals.has_value()) return {INT64_MAX, 0};
  return {~static_cast<int64_t>(totals.sum_high), descending(totals.sum_low)};
}

// Some rows of a slice, ascending. The two arrays have a place for every row of the slice.
struct Counted {
  Picked rows;
  const Cell* cells;
  Estimate* counts;
};

// Whether CountContenders is likely to leave out most rows.
bool HasFewContenders(const CountQuery& query, const Slice& slice);

// Counts the rows that may be in the answer. No row has more keys than events, so the totals rule
// out most of them before a token is read.
Counted CountContenders(Scratch& scratch, Fold& fold, const CountQuery& query, const Slice& slice);

// Those that reach `at_least`; with `top`, the greatest of each step, ties in order of label.
Picked ChooseRows(Scratch& scratch, const Counted& counted, const CountQuery& query,
                  const Slice& slice);

}  // namespace headcount::HEADCOUNT_BACKEND
