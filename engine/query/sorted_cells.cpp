#include "engine/query/sorted_cells.h"

#include "engine/primitives/labels.h"
#include "engine/query/unions.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// So that a part and a cell can be named in 32 bits.
constexpr size_t kMaxParts = (size_t{1} << 32) / kBlockCells;

size_t BytesPerCell(const KeyLayout& layout) {
  return (36 + 8 * layout.width()) * (layout.text.bits != 0 ? 2 : 1);
}

struct KeyList {
  int64_t* keys;
  uint32_t* places;
  uint32_t* count;
};

// In no particular order.
void ListKeys(Scratch& scratch, const Wave& wave, const ScanPart* all_parts, KeyLayout layout,
              KeyFilter filter, KeyList list) {
  scratch->ForEachTeam(wave.tiles, wave.TeamFor(0), [=] HEADCOUNT_KERNEL(size_t tile, Team team) {
    const Wave::Share share = wave.Tile(tile).For(team);
    const CellReader reader(wave.parts[share.part]);
    const uint32_t first_place = (wave.parts + share.part - all_parts) * kBlockCells;
    int64_t key[kMaxGroupWords] = {};
    uint64_t taken[kTileCells / 64] = {};
    uint32_t count = 0;
    for (uint32_t cell = share.begin; cell < share.end; ++cell) {
      if (!reader.Counts(cell)) continue;
      if (!filter.takes_all()) reader.ReadKey(layout, cell, key);
      if (!filter.Passes(layout, key)) continue;
      taken[cell % kTileCells / 64] |= uint64_t{1} << cell % 64;
      ++count;
    }
    if (count == 0) return;
    size_t at = Everyone::Add(list.count, count);
    for (uint32_t cell = share.begin; cell < share.end; ++cell) {
      if ((taken[cell % kTileCells / 64] >> cell % 64 & 1) == 0) continue;
      reader.ReadKey(layout, cell, key);
      for (uint32_t w = 0; w < layout.width(); ++w) list.keys[at * layout.width() + w] = key[w];
      list.places[at++] = first_place + cell;
    }
  });
}

// Gives equal strings the same address.
void UnifyLabels(Scratch& parent, LabelColumn column) {
  Scratch scratch = parent.Nested();
  const Labels labels = NumberLabels(scratch, column, true);
  scratch->ForEach(column.count, [=] HEADCOUNT_KERNEL(size_t i) {
    if (column[i] != 0) column[i] = labels.words[column[i] - 1];
  });
}

const Cell* GatherCells(Scratch& scratch, const ScanPart* parts, const uint32_t* places,
                        Permutation order, Range positions) {
  auto* cells = scratch.Take<Cell>(positions.end - positions.begin);
  scratch->ForEach(positions.end - positions.begin, [=] HEADCOUNT_KERNEL(size_t i) {
    const size_t at = positions.begin + i;
    if (kLookAhead > 0 && at + 2 * kLookAhead < positions.end) {
      Prefetch(places + order[at + 2 * kLookAhead]);
      const uint32_t soon = places[order[at + kLookAhead]];
      CellReader(parts[soon / kBlockCells]).PrefetchCell(soon % kBlockCells);
    }
    const uint32_t place = places[order[at]];
    cells[i] = CellReader(parts[place / kBlockCells]).CellOf(Stretch::Of(place % kBlockCells));
  });
  return cells;
}

const Range* RangesOf(Scratch& scratch, const uint32_t* offsets, uint32_t count) {
  auto* ranges = scratch.Take<Range>(count);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    ranges[i] = {offsets[i] - offsets[0], offsets[i + 1] - offsets[0]};
  });
  return ranges;
}

}  // namespace

std::vector<KeyRange> SortedCells::Ranges(const Scratch& scratch, const Entries& all,
                                          const KeyLayout& layout) {
  const size_t cells =
      std::min(scratch.budget().limit() / 16 / BytesPerCell(layout), Device::kHotCells / 2);
  return KeyRange().Split(CutsByBlocks(all, layout, {}, cells, Pass::ReadBytes(scratch) / 2));
}

std::optional<SortedCells> SortedCells::Of(Scratch& scratch, const Entries& all,
                                           const KeyLayout& layout, const KeyRange& range) {
  const Entries entries = range.Choose(layout, all);
  size_t cells = 0;
  for (const ScanEntry* entry : entries) cells += entry->part.cells;
  const Budget& budget = scratch.budget();
  if (entries.size() > kMaxParts || cells > 4 * Device::kHotCells ||
      cells * BytesPerCell(layout) > std::min(budget.limit() / 5, budget.available() / 2)) {
    return std::nullopt;
  }
  Pass pass(scratch, entries, true);
  if (!pass.stays()) return std::nullopt;

  SortedCells sorted;
  const uint32_t width = layout.width();
  const KeyList list{scratch.Take<int64_t>(cells * width), scratch.Take<uint32_t>(cells),
                     scratch.Filled<uint32_t>(1, 0)};
  const KeyFilter filter(scratch, layout, range);
  pass.ForEachWave([&](Scratch& own, const Wave& wave) {
    // The waves of a pass that stays are pieces of one array.
    if (sorted.parts_ == nullptr) sorted.parts_ = wave.parts;
    ListKeys(own, wave, sorted.parts_, layout, filter, list);
    return true;
  });
  const uint32_t count = scratch.Read(list.count);
  if (count == 0) return sorted;
  for (uint32_t w = 0; w < width; ++w) {
    if (layout.text[w]) UnifyLabels(scratch, {list.keys + w, width, count});
  }
  sorted.keys_ = {list.keys, width, width};
  sorted.places_ = list.places;
  sorted.order_ = SortKeys(scratch, sorted.keys_, layout.text, count, &sorted.runs_);
  return sorted;
}

const Cell* SortedCells::Unions(Scratch& scratch, const Slice& slice, int max_precision) const {
  const uint32_t* offsets = runs_.offsets + slice.first_group;
  const Range positions{scratch.Read(offsets), scratch.Read(offsets + slice.groups)};
  const uint32_t longest = positions.end - positions.begin - slice.groups + 1;
  if (longest == 1 && max_precision == kMaxPrecision) {
    return GatherCells(scratch, parts_, places_, order_, positions);
  }
  Scratch temporary = scratch.Nested();
  return Unite(scratch, {GatherCells(temporary, parts_, places_, order_, positions), {}, longest},
               RangesOf(temporary, offsets, slice.groups), slice.groups, max_precision);
}

}  // namespace headcount::HEADCOUNT_BACKEND
