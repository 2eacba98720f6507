#include "engine/query/fold.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr uint32_t kNoRow = ~0U;

HEADCOUNT_DEVICE KeyedCursor CursorFor(const Wave& wave, const RowMap& map, uint32_t tile,
                                       Team team, KeyedCursor::Keys& keys) {
  return {wave, map.grouping, map.table, map.first_group + map.groups, map.is_by_first_label,
          tile, team,         keys};
}

// Calls visit(stretch, row) for those of the cursor's stretches that have a row. There is no search
// while the group stays the same.
template <typename Visit>
HEADCOUNT_DEVICE void ForEachWithRow(KeyedCursor& cursor, const RowMap& map, Visit visit) {
  uint32_t group = 0;
  while (cursor.Next()) {
    const KeyedStretch& item = cursor.item();
    if (item.has_new_key) {
      group = cursor.GroupOf(item);
      if (group != kNoGroup) group -= map.first_group;
    }
    if (group >= map.groups) continue;
    uint32_t row = item.span * map.groups + group;
    if (map.places != nullptr) row = map.places[row];
    if (row != kNoRow) visit(item.stretch, row);
  }
}

Entries EntriesOf(Scratch& scratch, const Scan& scan, const Groups& groups, const Slice& slice,
                  uint32_t side, std::span<const Span> spans) {
  const KeyRange range =
      groups.RangeOf(scratch, slice.first_group, slice.first_group + slice.groups);
  const Span time = spans.empty() ? Span() : Span{spans.front().start, spans.back().end};
  return scan.Choose(side, [&](const ScanEntry& entry) {
    const Bounds& windows = entry.part.windows;
    return windows.most >= time.start && windows.least < time.end &&
           range.Meets(groups.table.layout, entry);
  });
}

// A processor gains from finding a group's memory in its cache, where a GPU's threads would wait
// for each other.
bool GoesByLabel(const RowMap& map) {
  constexpr uint32_t kGroupsInCache = 64;
  return kLookAhead > 0 && map.groups > kGroupsInCache && map.is_by_first_label;
}

// Few rows have several tallies each, so that threads do not all wait for the same ones.
struct Tallies {
  Tally* of;
  uint32_t rows;
  uint32_t stripes;
};

Tallies NewTallies(Scratch& scratch, uint32_t rows, size_t parts) {
  const uint32_t stripes = std::clamp<size_t>(std::min<size_t>((1U << 16) / rows, parts), 1, 64);
  auto* tallies = scratch.Take<Tally>(size_t{rows} * stripes);
  scratch->ForEach(size_t{rows} * stripes, [=] HEADCOUNT_KERNEL(size_t i) { tallies[i] = {}; });
  return {tallies, rows, stripes};
}

Range* NewReaches(Scratch& scratch, const Entries& entries) {
  size_t tiles = 0;
  for (const ScanEntry* entry : entries) tiles += entry->part.tiles();
  auto* reaches = scratch.Take<Range>(tiles);
  scratch->ForEach(tiles, [=] HEADCOUNT_KERNEL(size_t tile) { reaches[tile] = {kNoRow, 0}; });
  return reaches;
}

// Tells the tiles of a wave that add to none of some rows.
struct TileFilter {
  const Range* reaches = nullptr;           // Null if all must be read.
  const uint32_t* wanted_before = nullptr;  // For each row, and one past the last.

  HEADCOUNT_DEVICE bool Skips(size_t tile) const {
    if (reaches == nullptr) return false;
    const Range reach = reaches[tile];
    return reach.end == 0 || wanted_before[reach.begin] == wanted_before[reach.end];
  }
};

const uint32_t* WantedBefore(Scratch& scratch, const uint32_t* places, uint32_t rows) {
  auto* before = scratch.Take<uint32_t>(rows + 1);
  scratch->ForEach(
      rows, [=] HEADCOUNT_KERNEL(size_t row) { before[row] = places[row] != kNoRow ? 1 : 0; });
  scratch.ScanOnly(before, rows);
  return before;
}

// `reaches` may be null.
void MeasureWave(Scratch& scratch, const Wave& wave, const RowMap& map, Tallies tallies,
                 Range* reaches) {
  scratch->ForEachTeam(
      wave.tiles, wave.TeamFor(map.groups), [=] HEADCOUNT_KERNEL(size_t tile, Team team) {
        KeyedCursor::Keys keys;
        KeyedCursor cursor = CursorFor(wave, map, tile, team, keys);

        // A lone thread goes through a whole part, and warps through neighbouring tiles at once.
        Tally* stripe =
            tallies.of +
            size_t{tallies.rows} * ((team.size == 1 ? cursor.part() : tile) % tallies.stripes);
        Tally own;
        uint32_t own_row = kNoRow;
        Range reach{kNoRow, 0};
        ForEachWithRow(cursor, map, [&](Stretch stretch, uint32_t row) {
          if (row != own_row && own_row != kNoRow) {
            own.AddTo(stripe + own_row);
            own = {};
          }
          own_row = row;
          reach = {std::min(reach.begin, row), std::max(reach.end, row + 1)};
          const Stretch share = cursor.is_shared() ? ShareOf(stretch, team) : stretch;
          if (share.begin < share.end)
            own = own + Tally::Of(cursor.reader().CellOf(share), stretch.cells());
        });
        if (own_row == kNoRow || (cursor.is_shared() && !team.AddUpInStep(own))) return;
        own.AddTo(stripe + own_row);
        if (reaches == nullptr) return;
        Everyone::Min(&reaches[tile].begin, reach.begin);
        Everyone::Max(&reaches[tile].end, reach.end);
      });
}

// Into the first.
void AddUpStripes(Scratch& scratch, Tallies tallies) {
  scratch->ForEach(tallies.stripes > 1 ? tallies.rows : 0, [=] HEADCOUNT_KERNEL(size_t row) {
    Tally tally = tallies.of[row];
    for (size_t s = 1; s < tallies.stripes; ++s) tally = tally + tallies.of[s * tallies.rows + row];
    tallies.of[row] = tally;
  });
}

const uint32_t* PlacesOf(Scratch& scratch, Picked picked, uint32_t rows) {
  if (picked.count == rows && picked.rows.rows == nullptr) return nullptr;
  auto* places = scratch.Filled<uint32_t>(rows, 0xff);
  scratch->ForEach(picked.count, [=] HEADCOUNT_KERNEL(size_t i) { places[picked.rows[i]] = i; });
  return places;
}

// Gives each row its totals and the shape of its union, and its accumulator the room for that.
void PlanRows(Scratch& scratch, const Tally* tallies, Picked rows, uint8_t max_precision,
              bool may_share, Cell* cells, Accumulator* accumulators) {
  Scratch temporary = scratch.Nested();
  auto* offsets = temporary.Take<uint64_t>(rows.count + 1);
  scratch->ForEach(rows.count, [=] HEADCOUNT_KERNEL(size_t i) {
    const Tally tally = tallies[rows.rows[i]];
    cells[i] = {tally.Shape(max_precision), tally.totals};
    accumulators[i] = Accumulator::For(tally, max_precision, may_share);
    offsets[i] = accumulators[i].bytes();
  });
  const uint64_t bytes = scratch.Scan(offsets, rows.count);
  LimitRound(scratch, bytes, rows.count);
  char* room = scratch.Filled<char>(bytes, 0);
  scratch->ForEach(bytes == 0 ? 0 : rows.count,
                   [=] HEADCOUNT_KERNEL(size_t i) { accumulators[i].room = room + offsets[i]; });
}

// The large sketches of a wave, which wait for teams of their own: the sparse ones from the front,
// and the dense ones from the back.
struct LargeSketches {
  enum Kind : int { kSparse, kDense, kKinds };

  Sketch* sketches;
  uint32_t* rows;
  uint32_t capacity;
  uint32_t* counts;

  HEADCOUNT_DEVICE void Add(const Sketch& sketch, uint32_t row) const {
    const uint32_t at = sketch.dense() ? capacity - 1 - Everyone::Add(counts + kDense, 1U)
                                       : Everyone::Add(counts + kSparse, 1U);
    sketches[at] = sketch;
    rows[at] = row;
  }
};

// The sketch of a stretch of so many cells, on its way to a row.
struct Routed {
  Sketch sketch;
  uint32_t row;
  uint32_t cells;
};

void FoldSmall(Scratch& scratch, const Wave& wave, const RowMap& map, TileFilter filter,
               Cell* cells, Accumulator* accumulators, LargeSketches large) {
  scratch->ForEachTeam(
      wave.tiles, wave.TeamFor(map.groups), [=] HEADCOUNT_KERNEL(size_t tile, Team team) {
        if (filter.Skips(tile)) return;
        KeyedCursor::Keys keys;
        KeyedCursor cursor = CursorFor(wave, map, tile, team, keys);
        const uint32_t lane = cursor.is_shared() ? team.lane : 0;

        Folder folder;
        const auto fold = [&](const Routed& routed) {
          folder.Aim(accumulators + routed.row);
          if (folder.shares()) {
            if (lane == 0)
              cells[routed.row].sketch = accumulators[routed.row].Flagged(routed.sketch);
          } else if (IsLarge(routed.sketch, routed.cells)) {
            large.Add(routed.sketch, routed.row);
          } else {
            folder.Add(routed.sketch, lane, cursor.is_shared() ? team.size : 1);
          }
        };
        // Each waits a few turns for the memory that it has asked for.
        constexpr uint32_t kWaiting = kLookAhead / 2 + 1;
        Routed waiting[kWaiting];
        uint32_t taken = 0;
        uint32_t done = 0;
        ForEachWithRow(cursor, map, [&](Stretch stretch, uint32_t row) {
          Routed& routed = waiting[taken % kWaiting];
          routed = {cursor.reader().SketchOf(stretch), row, stretch.cells()};
          if (routed.sketch.empty()) return;
          if (kLookAhead > 0) accumulators[row].PrefetchFor(routed.sketch);
          if (++taken - done == kWaiting) fold(waiting[done++ % kWaiting]);
        });
        while (kWaiting > 1 && done < taken) fold(waiting[done++ % kWaiting]);
        folder.Flush();
      });
}

void FoldSparse(Scratch& scratch, LargeSketches large, uint32_t count, Accumulator* accumulators) {
  const TeamSize size = count <= Device::BusyTeams() ? TeamSize::kLarge : TeamSize::kSmall;
  scratch->ForEachTeam(count, size, [=] HEADCOUNT_KERNEL(size_t i, Team team) {
    Folder folder;
    folder.Aim(accumulators + large.rows[i]);
    folder.Add(large.sketches[i], team.lane, team.size);
    folder.Flush();
  });
}

// Unites those of each row, so that one team has each accumulator to itself.
void FoldDense(Scratch& scratch, LargeSketches large, uint32_t count, uint32_t rows,
               int max_precision, const Accumulator* accumulators) {
  if (count == 0) return;
  SortArrays<uint32_t> sorted = scratch.TakeSortArrays<uint32_t>(count);
  auto* members = scratch.Take<Cell>(count);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    members[i] = {large.sketches[large.capacity - 1 - i], {}};
    sorted.keys[i] = large.rows[large.capacity - 1 - i];
    sorted.values[i] = i;
  });
  scratch->SortPairs(sorted, count, BitWidth(rows - 1));
  const RunStarts runs = EncodeRuns<uint32_t>(scratch, sorted.keys, count);
  auto* ranges = scratch.Take<Range>(runs.count);
  scratch->ForEach(runs.count, [=] HEADCOUNT_KERNEL(size_t run) {
    ranges[run] = {runs.offsets[run], runs.offsets[run + 1]};
  });
  const Cell* united = Unite(scratch, {members, {sorted.values}, count - runs.count + 1}, ranges,
                             runs.count, max_precision);
  scratch->ForEachTeam(runs.count, TeamSize::kLarge, [=] HEADCOUNT_KERNEL(size_t run, Team team) {
    MergeRegisters(team, accumulators[sorted.keys[runs.offsets[run]]].registers(),
                   united[run].sketch);
  });
}

void FinishRows(Scratch& scratch, uint32_t rows, Cell* cells, const Accumulator* accumulators) {
  scratch->ForEach(rows, [=] HEADCOUNT_KERNEL(size_t row) {
    const Accumulator& own = accumulators[row];
    if (own.bytes() > 0) cells[row].sketch = own.Flagged(own.Result());
  });
}

}  // namespace

Fold::Fold(Scratch& scratch, const Scan& scan, const Groups& groups, const Slice& slice,
           uint32_t side, std::span<const Span> spans, bool picks_rows)
    : scratch_(scratch),
      own_(scratch.Nested()),
      rows_(std::max<size_t>(spans.size(), 1) * slice.groups),
      map_{groups.table,
           {groups.table.layout, own_.Copy(spans), static_cast<uint32_t>(spans.size())},
           slice.first_group,
           slice.groups,
           scan.sources().front().view.by[0] == 0},
      entries_(EntriesOf(scratch, scan, groups, slice, side, spans)),
      pass_(scratch, entries_, true, GoesByLabel(map_)) {
  const Tallies tallies = NewTallies(own_, rows_, entries_.size());
  if (pass_.stays() && picks_rows) reaches_ = NewReaches(own_, entries_);
  Range* reaches = reaches_;
  const auto measure = [&](Scratch& own, const Wave& wave) {
    MeasureWave(own, wave, map_, tallies, reaches);
    if (reaches != nullptr) reaches += wave.tiles;
    return true;
  };
  if (pass_.stays()) {
    pass_.ForEachWave(measure);
  } else {
    Scratch columns = scratch.Nested();
    Pass(columns, entries_, false).ForEachWave(measure);
  }
  AddUpStripes(scratch, tallies);
  tallies_ = tallies.of;
}

const Cell* Fold::Unite(Picked rows, int max_precision) {
  if (rows.count == 0) return nullptr;
  auto* cells = scratch_.Take<Cell>(rows.count);
  Scratch temporary = scratch_.Nested();
  auto* accumulators = temporary.Take<Accumulator>(rows.count);
  RowMap map = map_;
  map.places = PlacesOf(temporary, rows, rows_);
  PlanRows(scratch_, tallies_, rows, max_precision, pass_.stays(), cells, accumulators);

  TileFilter filter;
  if (reaches_ != nullptr && map.places != nullptr) {
    filter = {reaches_, WantedBefore(temporary, map.places, rows_)};
  }

  pass_.ForEachWave([&](Scratch& own, const Wave& wave) {
    const LargeSketches large{own.Take<Sketch>(wave.most_large),
                              own.Take<uint32_t>(wave.most_large), wave.most_large,
                              own.Filled<uint32_t>(LargeSketches::kKinds, 0)};
    FoldSmall(own, wave, map, filter, cells, accumulators, large);
    if (filter.reaches != nullptr) filter.reaches += wave.tiles;
    uint32_t counts[LargeSketches::kKinds] = {};
    if (wave.most_large > 0) own->Download(counts, large.counts, sizeof(counts));
    FoldSparse(own, large, counts[LargeSketches::kSparse], accumulators);
    FoldDense(own, large, counts[LargeSketches::kDense], rows.count, max_precision, accumulators);
    return true;
  });
  FinishRows(scratch_, rows.count, cells, accumulators);
  return cells;
}

}  // namespace headcount::HEADCOUNT_BACKEND
