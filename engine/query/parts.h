// How kernels read cells, whether they lie in blocks or in hot tables.
#pragma once

#include <array>

#include "engine/primitives/conditions.h"
#include "engine/primitives/sketches.h"

namespace headcount::HEADCOUNT_BACKEND {

inline constexpr uint32_t kMaxGroupWords = kMaxKeyWords + 1;
// Most queries have no more.
inline constexpr size_t kManyGroups = size_t{1} << 16;

// A group's key: the number of its partition, if any; its labels; the number of its window, if any.
struct KeyLayout {
  int64_t partition_seconds = 0;
  int64_t window_seconds = 0;
  uint32_t labels = 0;
  TextWords text;
  // If given, a cell counts under the start of its wide window. The first is in host memory.
  const Windows* windows = nullptr;
  const WindowRun* runs = nullptr;
  uint32_t run_count = 0;

  HEADCOUNT_HD uint32_t first_label() const { return partition_seconds > 0 ? 1 : 0; }
  HEADCOUNT_HD uint32_t width() const {
    return first_label() + labels + (window_seconds > 0 ? 1 : 0);
  }
};

HEADCOUNT_DEVICE bool IsBefore(const KeyLayout& layout, const int64_t* a, const int64_t* b) {
  for (uint32_t w = 0; w < layout.width(); ++w) {
    if (const int order = CompareLabels(a[w], b[w], layout.text[w])) return order < 0;
  }
  return false;
}

// What the parts of one table have in common, in one query.
struct SourceView {
  int64_t window_seconds;
  std::array<uint8_t, kMaxDimensions> by;  // The dimension of each of a group's labels.
  Condition selection;
  const Condition* tombstones;
};

// A block, or as many cells of a hot table.
struct ScanPart {
  const void* columns;  // Of a hot table, the keys.
  const void* payload;  // Of a hot table, the cells.
  const SourceView* source;
  uint32_t cells;
  uint32_t first_tile;  // Among those of its wave.
  uint32_t first_tombstone;
  uint32_t end_tombstone;
  uint8_t dimensions;  // Its labels in any others are null.
  bool is_block;
  bool is_selected;  // Every cell is known to pass the selection.
  // Of a block: a bit for each dimension that groups or conditions look at, and its windows'
  // starts.
  uint16_t watched;
  Bounds windows;

  uint32_t tiles() const { return (cells + kTileCells - 1) / kTileCells; }
};

class CellReader {
 public:
  HEADCOUNT_DEVICE explicit CellReader(const ScanPart& part)
      : part_(part),
        block_(static_cast<const char*>(part.columns), static_cast<const char*>(part.payload)),
        window_seconds_(part.source->window_seconds) {}

  HEADCOUNT_DEVICE const ScanPart& part() const { return part_; }
  HEADCOUNT_DEVICE const BlockView& block() const { return block_; }

  HEADCOUNT_DEVICE int64_t WindowAt(uint32_t cell) const {
    return part_.is_block ? block_.Get(kWindowColumn, cell) * window_seconds_
                          : HotKey(cell)[part_.dimensions];
  }
  HEADCOUNT_DEVICE int64_t LabelAt(uint32_t dimension, bool is_text, uint32_t cell) const {
    if (dimension >= part_.dimensions) return NullWord(is_text);
    return part_.is_block ? block_.LabelAt(dimension, is_text, cell) : HotKey(cell)[dimension];
  }
  // A hot table's stretches have one cell.
  HEADCOUNT_DEVICE Sketch SketchOf(Stretch stretch) const {
    return part_.is_block ? block_.SketchOf(stretch) : HotCell(stretch.begin).sketch;
  }
  HEADCOUNT_DEVICE Cell CellOf(Stretch stretch) const {
    if (!part_.is_block) return HotCell(stretch.begin);
    const Sketch sketch = block_.SketchOf(stretch);
    return {sketch, block_.TotalsOf(stretch, sketch)};
  }

  HEADCOUNT_DEVICE void PrefetchCell(uint32_t cell) const {
    if (part_.is_block) return;
    Prefetch(&HotCell(cell));
    Prefetch(&HotCell(cell).totals.max);
  }

  // Whether the cell exists, is selected and is not hidden.
  HEADCOUNT_DEVICE bool Counts(uint32_t cell) const {
    const auto label = [&](uint32_t d, bool is_text) { return LabelAt(d, is_text, cell); };
    const auto window = [&] { return WindowAt(cell); };
    if (!part_.is_selected && !part_.source->selection.Pass(label, window)) return false;
    for (uint32_t t = part_.first_tombstone; t < part_.end_tombstone; ++t) {
      if (part_.source->tombstones[t].Pass(label, window)) return false;
    }
    return part_.is_block || !HotCell(cell).is_void();
  }

  // Whether the selection is sure to miss these cells, since a block is in order of first label.
  HEADCOUNT_DEVICE bool RulesOut(uint32_t begin, uint32_t end) const {
    if (!part_.is_block || part_.is_selected || begin >= end) return false;
    const Condition& selection = part_.source->selection;
    for (uint32_t t = 0; t < selection.term_count; ++t) {
      const Condition::Term& term = selection.terms[t];
      if (term.dimension == 0 && !term.exclude &&
          !term.NamesAny(LabelAt(0, term.is_text, begin), LabelAt(0, term.is_text, end - 1))) {
        return true;
      }
    }
    return false;
  }

  // Overwrites `key` with that of the cell's group. True if it differs from `before`, if that is
  // given, which may be the same array.
  HEADCOUNT_DEVICE bool ReadKey(const KeyLayout& layout, uint32_t cell, int64_t* key,
                                const int64_t* before = nullptr) const {
    bool changed = false;
    const auto put = [&](int64_t word) {
      if (before != nullptr) changed |= *before++ != word;
      *key++ = word;
    };
    const int64_t window =
        layout.window_seconds > 0 ? StartInRuns(layout.runs, layout.run_count, WindowAt(cell)) : 0;
    if (layout.partition_seconds > 0) put(FloorDivide(window, layout.partition_seconds));
    for (uint32_t i = 0; i < layout.labels; ++i) {
      put(LabelAt(part_.source->by[i], layout.text[layout.first_label() + i], cell));
    }
    if (layout.window_seconds > 0) put(FloorDivide(window, layout.window_seconds));
    return changed;
  }

 private:
  HEADCOUNT_DEVICE const int64_t* HotKey(uint32_t cell) const {
    const size_t words = part_.dimensions + (window_seconds_ > 0 ? 1 : 0);
    return static_cast<const int64_t*>(part_.columns) + cell * words;
  }
  HEADCOUNT_DEVICE const Cell& HotCell(uint32_t cell) const {
    return static_cast<const Cell*>(part_.payload)[cell];
  }

  ScanPart part_;
  BlockView block_;
  int64_t window_seconds_;
};

// The cells of one thread, which may end before they begin.
HEADCOUNT_DEVICE Stretch ShareOf(Stretch all, Team team) {
  const uint32_t each = (all.cells() + team.size - 1) / team.size;
  return {all.begin + team.lane * each, std::min(all.begin + (team.lane + 1) * each, all.end)};
}

// Parts that are in the back end's memory together.
struct Wave {
  // Consecutive cells of a part. Neighbours in a block tend to go to the same row.
  struct Share {
    uint32_t part;
    uint32_t begin;
    uint32_t end;

    HEADCOUNT_DEVICE Share For(Team team) const {
      const Stretch own = ShareOf({begin, end}, team);
      return {part, own.begin, own.end};
    }
  };

  const ScanPart* parts;
  uint32_t count;
  uint32_t tiles;
  uint32_t hot_tiles;
  uint32_t most_large;  // No more of their sketches are large.

  // Small teams leave each thread longer stretches. Hot tables and many groups have only short
  // ones, and then few small teams would not fill a GPU.
  TeamSize TeamFor(size_t groups) const {
    const bool are_short = 2 * hot_tiles > tiles || groups > kManyGroups;
    return are_short && tiles <= 8 * Device::BusyTeams() ? TeamSize::kLarge : Device::kTileTeam;
  }

  HEADCOUNT_DEVICE Share Tile(uint32_t tile) const {
    const uint32_t p =
        Bisect(1, count, [&](uint32_t i) { return parts[i].first_tile <= tile; }) - 1;
    const uint32_t first = (tile - parts[p].first_tile) * kTileCells;
    return {p, first, std::min(first + kTileCells, parts[p].cells)};
  }
};

}  // namespace headcount::HEADCOUNT_BACKEND
