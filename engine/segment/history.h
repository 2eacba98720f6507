// All of a table but its hot table, at one moment: segments, frozen hot tables, and the tombstones
// that hide some of their cells. A table replaces its History and never changes one, so whoever
// holds it has pinned all that it names.
//
// Tombstones are numbered from 1. The epoch of a segment or frozen table is the number of the last
// that it has taken into account, and only later ones hide its cells.
#pragma once

#include "engine/segment/segment.h"

namespace headcount {

// A hot table that takes no more changes. Only its back end can read it.
class FrozenTable {
 public:
  virtual ~FrozenTable() = default;

  uint64_t cells = 0;
  uint64_t dense_cells = 0;
};

struct Tombstone {
  Selection selection;
  Predicate predicate;
};

struct History {
  template <typename Item>
  struct Dated {
    std::shared_ptr<const Item> item;
    uint64_t epoch;
  };

  std::vector<Dated<Segment>> segments;
  std::vector<Dated<FrozenTable>> frozen;
  // Those that may still hide something, up to number `epoch`.
  std::vector<std::shared_ptr<const Tombstone>> tombstones;
  uint64_t epoch = 0;
  // Earlier windows are gone.
  int64_t watermark = Span().start;
  // Tombstones that come later do not cut them. Never null in a table's own history.
  std::shared_ptr<const Windows> windows;

  // The place in `tombstones` of the first that hides cells of this epoch.
  size_t FirstTombstoneFor(uint64_t of) const {
    return tombstones.size() - std::min<uint64_t>(epoch - of, tombstones.size());
  }
  // The same tombstones, watermark and windows, over nothing.
  History Emptied() const { return {{}, {}, tombstones, epoch, watermark, windows}; }

  void Add(const Segments& more);
  void AddTombstone(const Selection& selection, const Schema& schema);
  // Puts `outputs` in place of the segments and frozen tables of `inputs`, from which they were
  // made. If one of those has gone meanwhile, it changes nothing and gives false.
  bool Replace(const History& inputs, const Segments& outputs);
  // Drops the segments that are wholly expired or hidden, advances each other one past the
  // tombstones that miss it, and drops the tombstones that all have passed.
  void Tidy();
};

}  // namespace headcount
