// Ranges of groups' keys, by which a query takes more groups than fit in memory.
#pragma once

#include "engine/query/scan.h"

namespace headcount::HEADCOUNT_BACKEND {

// A group's key on the host.
using HostKey = std::vector<Label>;

HostKey FetchKey(Scratch& scratch, const KeyLayout& layout, const int64_t* key);

// From `least` on, and before `end`. A missing end is open.
struct KeyRange {
  std::optional<HostKey> least;
  std::optional<HostKey> end;

  // Whether the block's bounds allow a key within it.
  bool Meets(const KeyLayout& layout, const ScanEntry& entry) const;
  // Those that may have such keys.
  Entries Choose(const KeyLayout& layout, Entries entries) const;
  // The cuts ascend, and lie within it.
  std::vector<KeyRange> Split(std::span<const HostKey> cuts) const;
};

// Keys within the range at which blocks start, about so many cells or bytes apart.
std::vector<HostKey> CutsByBlocks(const Entries& entries, const KeyLayout& layout,
                                  const KeyRange& range, size_t cells_apart,
                                  size_t bytes_apart = SIZE_MAX);

// A range, as kernels test it.
class KeyFilter {
 public:
  KeyFilter(Scratch& scratch, const KeyLayout& layout, const KeyRange& range);

  HEADCOUNT_DEVICE bool takes_all() const { return least_ == nullptr && end_ == nullptr; }
  HEADCOUNT_DEVICE bool Passes(const KeyLayout& layout, const int64_t* key) const {
    return (least_ == nullptr || !IsBefore(layout, key, least_)) &&
           (end_ == nullptr || IsBefore(layout, key, end_));
  }

 private:
  const int64_t* least_;
  const int64_t* end_;
};

}  // namespace headcount::HEADCOUNT_BACKEND
