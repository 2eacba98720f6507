#include "engine/query/fold.h"

#include "engine/query/accumulators.h"
#include "engine/query/unions.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr uint32_t kNoRow = ~0U;

struct RowMap {
  GroupTable table;
  uint32_t first_group;
  uint32_t groups;
  const Span* spans;
  uint32_t span_count;
};

// Finds the rows of one thread's cells, with no search while the group and span stay the same.
class RowCursor {
 public:
  HEADCOUNT_DEVICE uint32_t RowOf(const RowMap& map, const CellReader& reader, uint32_t cell) {
    if (!reader.Counts(cell)) return kNoRow;
    if (map.span_count > 0) {
      const int64_t window = reader.WindowAt(cell);
      if (window < span_.start || window >= span_.end) {
        const uint32_t at =
            Bisect(0, map.span_count, [&](uint32_t i) { return map.spans[i].end <= window; });
        if (at == map.span_count || window < map.spans[at].start) return kNoRow;
        span_ = map.spans[at];
        first_row_ = at * map.groups;
      }
    }
    if (map.table.slots == nullptr) return first_row_;
    if (reader.ReadKey(map.table.layout, cell, key_) || !has_key_) {
      has_key_ = true;
      const uint32_t group = map.table.Find(key_);
      group_ = group == kNoGroup ? kNoGroup : group - map.first_group;
    }
    return group_ < map.groups ? first_row_ + group_ : kNoRow;
  }

 private:
  int64_t key_[kMaxGroupWords] = {};
  bool has_key_ = false;
  uint32_t group_ = 0;
  Span span_{0, 0};
  uint32_t first_row_ = 0;
};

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

void MeasureWave(Scratch& scratch, const Wave& wave, const RowMap& map, Tallies tallies) {
  scratch->ForEachTeam(wave.tiles, Device::kTileTeam, [=] HEADCOUNT_KERNEL(size_t tile, Team team) {
    const Wave::Share share = wave.ShareOf(tile, team);
    const CellReader reader(wave.parts[share.part]);
    // A lone thread goes through a whole part, and warps through neighbouring tiles at once.
    Tally* stripe = tallies.of +
                    size_t{tallies.rows} * ((team.size == 1 ? share.part : tile) % tallies.stripes);
    RowCursor cursor;
    Tally own;
    uint32_t own_row = kNoRow;
    for (uint32_t cell = share.begin; cell < share.end; ++cell) {
      const uint32_t row = cursor.RowOf(map, reader, cell);
      if (row == kNoRow) continue;
      if (row != own_row && own_row != kNoRow) {
        own.AddTo(stripe + own_row);
        own = {};
      }
      own_row = row;
      const Sketch sketch = reader.SketchAt(cell);
      own = own + Tally::Of(sketch, reader.TotalsAt(cell, sketch));
    }
    if (own_row != kNoRow) own.AddTo(stripe + own_row);
  });
}

// Gives each row its totals and the shape of its union, and its accumulator the room for that.
void PlanRows(Scratch& scratch, Scratch& temporary, Tallies tallies, uint8_t max_precision,
              bool may_share, Cell* cells, Accumulator* accumulators) {
  auto* offsets = temporary.Take<uint64_t>(tallies.rows + 1);
  scratch->ForEach(tallies.rows, [=] HEADCOUNT_KERNEL(size_t row) {
    Tally tally = tallies.of[row];
    for (size_t s = 1; s < tallies.stripes; ++s) tally = tally + tallies.of[s * tallies.rows + row];
    cells[row] = {tally.Shape(max_precision), tally.totals};
    accumulators[row] = Accumulator::For(tally, max_precision, may_share);
    offsets[row] = accumulators[row].bytes();
  });
  const uint64_t bytes = scratch.Scan(offsets, tallies.rows);
  LimitRound(scratch, bytes, tallies.rows);
  char* room = scratch.Filled<char>(bytes, 0);
  scratch->ForEach(bytes == 0 ? 0 : tallies.rows, [=] HEADCOUNT_KERNEL(size_t row) {
    accumulators[row].room = room + offsets[row];
  });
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

void FoldSmall(Scratch& scratch, const Wave& wave, const RowMap& map, Cell* cells,
               Accumulator* accumulators, LargeSketches large) {
  scratch->ForEachTeam(wave.tiles, Device::kTileTeam, [=] HEADCOUNT_KERNEL(size_t tile, Team team) {
    const Wave::Share share = wave.ShareOf(tile, team);
    const CellReader reader(wave.parts[share.part]);
    RowCursor cursor;
    Folder folder;
    for (uint32_t cell = share.begin; cell < share.end; ++cell) {
      const uint32_t row = cursor.RowOf(map, reader, cell);
      if (row == kNoRow) continue;
      Sketch sketch = reader.SketchAt(cell);
      if (sketch.empty()) continue;
      folder.Aim(accumulators + row);
      if (folder.shares()) {
        sketch.flags |= cells[row].sketch.flags;
        cells[row].sketch = sketch;
      } else if (IsLarge(sketch)) {
        large.Add(sketch, row);
      } else {
        folder.Add(sketch, 0, 1);
      }
    }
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
    if (accumulators[row].bytes() == 0) return;
    Sketch sketch = accumulators[row].Result();
    sketch.flags = cells[row].sketch.flags;
    cells[row].sketch = sketch;
  });
}

}  // namespace

const Cell* Fold(Scratch& scratch, const Scan& scan, const Groups& groups, const Slice& slice,
                 uint32_t side, std::span<const Span> spans, int max_precision) {
  const uint32_t rows = std::max<size_t>(spans.size(), 1) * slice.groups;
  auto* cells = scratch.Take<Cell>(rows);
  Scratch temporary = scratch.Nested();
  auto* accumulators = temporary.Take<Accumulator>(rows);
  const RowMap map{groups.table, slice.first_group, slice.groups, temporary.Copy(spans),
                   static_cast<uint32_t>(spans.size())};

  const KeyRange range =
      groups.RangeOf(scratch, slice.first_group, slice.first_group + slice.groups);
  const Span time = spans.empty() ? Span() : Span{spans.front().start, spans.back().end};
  const Entries entries = scan.Choose(side, [&](const ScanEntry& entry) {
    const Box& box = entry.entry().box;
    return box.last_window >= time.start && box.first_window < time.end &&
           range.Meets(groups.table.layout, entry);
  });

  Scratch measuring = scratch.Nested();
  const Tallies tallies = NewTallies(measuring, rows, entries.size());
  Pass pass(scratch, entries, true);
  const auto measure = [&](Scratch& own, const Wave& wave) {
    MeasureWave(own, wave, map, tallies);
    return true;
  };
  if (pass.stays()) {
    pass.ForEachWave(measure);
  } else {
    Scratch columns = scratch.Nested();
    Pass(columns, entries, false).ForEachWave(measure);
  }
  PlanRows(scratch, measuring, tallies, max_precision, pass.stays(), cells, accumulators);

  pass.ForEachWave([&](Scratch& own, const Wave& wave) {
    const LargeSketches large{own.Take<Sketch>(wave.most_large),
                              own.Take<uint32_t>(wave.most_large), wave.most_large,
                              own.Filled<uint32_t>(LargeSketches::kKinds, 0)};
    FoldSmall(own, wave, map, cells, accumulators, large);
    uint32_t counts[LargeSketches::kKinds] = {};
    if (wave.most_large > 0) own->Download(counts, large.counts, sizeof(counts));
    FoldSparse(own, large, counts[LargeSketches::kSparse], accumulators);
    FoldDense(own, large, counts[LargeSketches::kDense], rows, max_precision, accumulators);
    return true;
  });
  FinishRows(scratch, rows, cells, accumulators);
  return cells;
}

}  // namespace headcount::HEADCOUNT_BACKEND
