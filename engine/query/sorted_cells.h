// Groups cells by sorting them. Where nearly every cell is a group of its own, as in a flush or a
// compaction, that is far less work than finding the groups and then folding into them.
#pragma once

#include "engine/query/key_ranges.h"
#include "engine/query/slices.h"

namespace headcount::HEADCOUNT_BACKEND {

// It lasts as long as the Scratch that it was made with, and so do its unions.
class SortedCells {
 public:
  // In order. Most of them are small enough for Of. The layout must have key words.
  static std::vector<KeyRange> Ranges(const Scratch& scratch, const Entries& all,
                                      const KeyLayout& layout);
  // Nothing if the range's cells do not fit in memory together.
  static std::optional<SortedCells> Of(Scratch& scratch, const Entries& all,
                                       const KeyLayout& layout, const KeyRange& range);

  uint32_t groups() const { return runs_.count; }
  HEADCOUNT_DEVICE const int64_t* KeyOf(size_t group) const {
    return keys_[order_[runs_.offsets[group]]];
  }

  const Cell* Unions(Scratch& scratch, const Slice& slice, int max_precision) const;

 private:
  const ScanPart* parts_ = nullptr;
  Words keys_{};
  const uint32_t* places_ = nullptr;  // Of each key's cell.
  Permutation order_;
  RunStarts runs_;
};

}  // namespace headcount::HEADCOUNT_BACKEND
