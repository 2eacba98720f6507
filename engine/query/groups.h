// Finds the groups that a scan's cells fall into. If they are too many for memory, it does so for
// one range of keys at a time.
#pragma once

#include "engine/query/key_ranges.h"

namespace headcount::HEADCOUNT_BACKEND {

inline constexpr uint32_t kNoGroup = ~0U;

// A hash table from keys to groups.
struct GroupTable {
  static constexpr uint64_t kFree = ~uint64_t{0};

  KeyLayout layout;
  const int64_t* keys = nullptr;  // Of each group.
  uint64_t* slots = nullptr;      // | low half of the hash (32) | group (32) |
  uint32_t slot_mask = 0;
  uint64_t salt = 0;

  HEADCOUNT_HD const int64_t* KeyOf(size_t group) const { return keys + group * layout.width(); }

  HEADCOUNT_DEVICE uint64_t HashOf(const int64_t* key) const {
    uint64_t hash = salt;
    for (uint32_t w = 0; w < layout.width(); ++w) hash = MixLabel(hash, key[w], layout.text[w]);
    return hash;
  }
  HEADCOUNT_DEVICE bool Same(const int64_t* a, const int64_t* b) const {
    for (uint32_t w = 0; w < layout.width(); ++w) {
      if (!SameLabel(a[w], b[w], layout.text[w])) return false;
    }
    return true;
  }
  HEADCOUNT_DEVICE uint64_t* SlotOf(uint64_t hash, uint32_t probes = 0) const {
    return slots + (((hash >> 32) + probes) & slot_mask);
  }
  HEADCOUNT_DEVICE uint32_t Find(const int64_t* key, uint64_t hash) const {
    for (uint32_t probes = 0;; ++probes) {
      const uint64_t entry = *SlotOf(hash, probes);
      const auto group = static_cast<uint32_t>(entry);
      if (entry == kFree || (entry >> 32 == (hash & ~0U) && Same(KeyOf(group), key))) return group;
    }
  }
};

// The groups of one range, in order of key.
struct Groups {
  GroupTable table;
  KeyRange range;
  uint64_t first = 0;  // How many came before.
  uint32_t count = 0;

  // The range of some of them.
  KeyRange RangeOf(Scratch& scratch, uint32_t begin, uint32_t end) const;
};

using GroupsVisitor = absl::FunctionRef<bool(Scratch&, const Groups&)>;

// Goes through the pieces of `whole` in order, until `visit` gives false. With no key words there
// is one group, even with no cells. `are_cells` says that the groups are about as many as the
// cells.
void ForEachRange(Scratch& scratch, const Entries& all, const KeyLayout& layout,
                  const KeyRange& whole, bool are_cells, GroupsVisitor visit);

}  // namespace headcount::HEADCOUNT_BACKEND
