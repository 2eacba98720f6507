// The first half of every query: the selected cells as they were at one moment, in groups.
#pragma once

#include "engine/query/fold.h"
#include "engine/query/unions.h"

namespace headcount::HEADCOUNT_BACKEND {

struct GroupingOptions {
  // Whether spans of the last side will be asked for.
  bool by_time = false;
  // Whether the same goes for the other side.
  bool steps_both = false;
  // Where the last side starts, if before its selection does.
  std::optional<int64_t> read_from;
};

inline bool AnyOverlap(std::span<const Span> ascending) {
  const auto overlap = [](const Span& a, const Span& b) { return a.end > b.start; };
  return std::adjacent_find(ascending.begin(), ascending.end(), overlap) != ascending.end();
}

class GroupedCells {
 public:
  // Throws Refusal if the query is not valid for its tables.
  GroupedCells(Scratch& scratch, std::span<const Side* const> sides,
               std::span<const std::string> by, const GroupingOptions& options);

  // Tells groups apart by these windows too, which must last. See KeyLayout.
  void SplitBy(Scratch& scratch, const Windows& windows, int64_t partition_seconds);

  const std::vector<Dimension>& by() const { return scan_.shape().by; }

  const KeyLayout& layout() const { return layout_; }
  const Scan& scan() const { return scan_; }
  // Whether the groups are about as many as the cells.
  bool are_cells() const;

  // The steps over the last side, or over both.
  Timeline LayOutSteps(Scratch& scratch, const Stepping& stepping) const;

  // In order of key, as many at a time as memory allows, until `visit` gives false.
  void ForEachRange(Scratch& scratch, GroupsVisitor visit, const KeyRange& whole = {}) const {
    HEADCOUNT_BACKEND::ForEachRange(scratch, scan_.All(), layout_, whole, are_cells(), visit);
  }

  // The union of a side's cells, for each span and each group of the slice. Both ends of the spans
  // ascend. Without by_time, the only span is taken as all time.
  const Cell* Unions(Scratch& scratch, const Groups& groups, const Slice& slice, uint32_t side,
                     std::span<const Span> spans, int max_precision = kMaxPrecision) const;

  // For a query with one side, whose spans do not overlap, and which may not want all unions.
  Fold Measure(Scratch& scratch, const Groups& groups, const Slice& slice,
               std::span<const Span> spans) const {
    return {scratch, scan_, groups, slice, 0, by_time_ ? spans : std::span<const Span>(), true};
  }

 private:
  const std::span<const Side* const> sides_;
  const bool by_time_;
  const uint32_t first_stepped_;  // Of the sides.
  const Scan scan_;
  KeyLayout layout_;
};

}  // namespace headcount::HEADCOUNT_BACKEND
