#include "engine/table/sorted_rows.h"

#include "engine/primitives/sketches.h"
#include "engine/table/updates.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// The partition of a row that is skipped, which is after all others.
constexpr int64_t kSkippedPartition = int64_t{1} << 41;
// The tokens of so few rows are compared with each other. More go through a table.
constexpr uint32_t kFewRows = 12;

// What rows are sorted by. With windows, a partition comes before the labels, and the window's
// number in that partition after them, so that they take few bits.
struct SortKey {
  uint32_t labels;
  int64_t window_seconds;
  int64_t partition_seconds;

  HEADCOUNT_HD uint32_t first_label() const { return window_seconds > 0 ? 1 : 0; }
  HEADCOUNT_HD uint32_t width() const { return labels + 2 * first_label(); }

  // As a table has it.
  HEADCOUNT_HD void CopyAsCellKey(const int64_t* key, int64_t* to) const {
    for (uint32_t d = 0; d < labels; ++d) to[d] = key[first_label() + d];
    if (window_seconds == 0) return;
    to[labels] = key[0] * partition_seconds + key[labels + 1] * window_seconds;
  }
};

// The last word of each key comes as the start of the row's own window.
void NumberWindows(Scratch& scratch, SortKey form, const Windows& windows, int64_t* keys,
                   const uint8_t* skip, uint32_t rows) {
  const WindowRun* runs = scratch.View(windows.runs());
  const uint32_t run_count = windows.runs().size();
  const auto number = [=] HEADCOUNT_KERNEL(size_t tile, Team team) {
    int64_t start = INT64_MIN;
    int64_t partition = 0;
    int64_t place = 0;
    const size_t end = std::min<size_t>((tile + 1) * Device::kTileRows, rows);
    for (size_t row = tile * Device::kTileRows + team.lane; row < end; row += team.size) {
      int64_t* key = keys + row * form.width();
      if (key[form.labels + 1] != start) {
        start = key[form.labels + 1];
        const int64_t wide = StartInRuns(runs, run_count, start);
        partition = form.partition_seconds > 0 ? FloorDivide(wide, form.partition_seconds) : 0;
        place = (wide - partition * form.partition_seconds) / form.window_seconds;
      }
      key[0] = skip != nullptr && skip[row] != 0 ? kSkippedPartition : partition;
      key[form.labels + 1] = place;
    }
  };
  scratch->ForEachTeam((rows + Device::kTileRows - 1) / Device::kTileRows, TeamSize::kLarge,
                       number);
}

// Rows in order of key, with the rows of each cell as one run.
struct SortedRows {
  Words keys;
  Permutation order;
  RunStarts runs;

  HEADCOUNT_DEVICE const int64_t* KeyOf(size_t run) const { return keys[order[runs.offsets[run]]]; }
};

uint32_t RunsNotSkipped(Scratch& scratch, SortedRows sorted) {
  auto* count = scratch.Take<uint32_t>(1);
  scratch->ForEach(1, [=] HEADCOUNT_KERNEL(size_t /*only*/) {
    *count = Bisect(0, sorted.runs.count,
                    [&](uint32_t run) { return sorted.KeyOf(run)[0] < kSkippedPartition; });
  });
  return scratch.Read(count);
}

const Totals* TotalsOfRuns(Scratch& scratch, SortedRows sorted, RowColumns columns, uint32_t rows) {
  const uint32_t* order = sorted.order.rows;
  if (order == nullptr) {
    auto* numbers = scratch.Take<uint32_t>(rows);
    scratch->ForEach(rows, [=] HEADCOUNT_KERNEL(size_t i) { numbers[i] = i; });
    order = numbers;
  }
  auto* totals = scratch.Take<Totals>(sorted.runs.count);
  scratch->ReduceByKey({sorted.runs.owners, order, sorted.runs.offsets, rows, sorted.runs.count},
                       columns.values, columns.has_value, totals);
  return totals;
}

// Moves the different ones but 0 to the front, and gives their number.
HEADCOUNT_DEVICE uint32_t KeepDifferent(Token* tokens, uint32_t count) {
  uint32_t kept = 0;
  for (uint32_t i = 0; i < count; ++i) {
    const Token token = tokens[i];
    bool is_new = token != 0;
    for (uint32_t k = 0; k < kept; ++k) is_new &= tokens[k] != token;
    tokens[kept] = token;
    kept += is_new ? 1 : 0;
  }
  return kept;
}

// Each run's sketch and totals. Without `totals`, no row has a value.
const Cell* CellsOfRuns(Scratch& scratch, SortedRows sorted, const Token* of_rows,
                        const Totals* totals, uint8_t precision) {
  const uint32_t count = sorted.runs.count;
  const uint32_t* offsets = sorted.runs.offsets;
  const uint32_t first = scratch.Read(offsets);
  const uint32_t rows = scratch.Read(offsets + count) - first;
  auto* tokens = scratch.Take<Token>(rows);
  scratch->ForEach(
      rows, [=] HEADCOUNT_KERNEL(size_t i) { tokens[i] = of_rows[sorted.order[first + i]]; });

  auto* cells = scratch.Take<Cell>(count);
  auto* places = scratch.Take<uint64_t>(count + 1);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t run) {
    const uint32_t length = offsets[run + 1] - offsets[run];
    Cell& cell = cells[run];
    cell = {{.precision = precision}, totals != nullptr ? totals[run] : Totals::OfEvents(length)};
    if (length <= kFewRows && length <= SparseLimit(precision)) {
      cell.sketch.data = tokens + (offsets[run] - first);
      cell.sketch.count = KeepDifferent(cell.sketch.tokens(), length);
      cell.sketch.flags = Sketch::kList;
    } else {
      MakeRoomForUnion(cell.sketch, length);
    }
    places[run] = cell.sketch.bytes();
  });
  char* room = scratch.Take<char>(scratch.Scan(places, count));
  const auto has_room = [=] HEADCOUNT_KERNEL(size_t run) { return places[run] != places[run + 1]; };
  scratch->ForEachTeamIf(count, TeamSize::kSmall, has_room,
                         [=] HEADCOUNT_KERNEL(size_t run, Team team) {
                           const Sketch list{.data = tokens + (offsets[run] - first),
                                             .count = offsets[run + 1] - offsets[run],
                                             .flags = Sketch::kList};
                           Sketch sketch = cells[run].sketch;
                           sketch.data = room + places[run];
                           sketch = Build(team, sketch, 1, [&](uint32_t /*only*/) { return list; });
                           if (team.lane == 0) cells[run].sketch = sketch;
                         });
  return cells;
}

const int64_t* KeysOfRuns(Scratch& scratch, SortedRows sorted, SortKey form, uint32_t width) {
  auto* keys = scratch.Take<int64_t>(size_t{sorted.runs.count} * width);
  scratch->ForEach(sorted.runs.count, [=] HEADCOUNT_KERNEL(size_t run) {
    if (kLookAhead > 0 && run + 2 * kLookAhead < sorted.runs.count) {
      Prefetch(sorted.KeyOf(run + 2 * kLookAhead));
    }
    form.CopyAsCellKey(sorted.KeyOf(run), keys + run * width);
  });
  return keys;
}

}  // namespace

void SortIntoCells(Scratch& scratch, const Tiles& tiles, const Schema& schema,
                   const Windows& windows, int64_t partition_seconds, size_t fragment_bytes,
                   absl::FunctionRef<void(Fragment)> take) {
  const uint32_t all_rows = RowCount(tiles);
  const SortKey form{static_cast<uint32_t>(schema.dimensions.size()), schema.window_seconds,
                     partition_seconds};
  auto* keys = scratch.Take<int64_t>(size_t{all_rows} * form.width());
  const RowColumns columns =
      Expand(scratch, tiles, schema, keys + form.first_label(), form.width());
  if (schema.windowed()) NumberWindows(scratch, form, windows, keys, columns.skip, all_rows);

  SortedRows sorted{{keys, form.width(), form.width()}};
  sorted.order =
      SortKeys(scratch, sorted.keys, TextWords::Of(schema.dimensions, form.first_label()), all_rows,
               &sorted.runs);
  if (tiles.any_times) sorted.runs.count = RunsNotSkipped(scratch, sorted);
  const uint32_t rows = scratch.Read(sorted.runs.offsets + sorted.runs.count);
  const Totals* totals = tiles.any_values ? TotalsOfRuns(scratch, sorted, columns, rows) : nullptr;

  const uint32_t width = schema.key_words();
  for (uint32_t first = 0; first < sorted.runs.count; first += CellsAtOnce()) {
    Scratch own = scratch.Nested();
    SortedRows some = sorted;
    some.runs = {std::min(sorted.runs.count - first, CellsAtOnce()), sorted.runs.offsets + first};
    CellList rest{CellsOfRuns(own, some, columns.tokens,
                              totals != nullptr ? totals + first : nullptr, schema.precision),
                  KeysOfRuns(own, some, form, width),
                  {},
                  some.runs.count};
    while (rest.count > 0) take(PackFront(own, schema, rest, fragment_bytes));
  }
}

}  // namespace headcount::HEADCOUNT_BACKEND
