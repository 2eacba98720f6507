// Batches to updates: hash the keys, resolve rows to cells, sort by cell, reduce by key.
#include "engine/table/updates.h"

namespace headcount::HEADCOUNT_BACKEND {

Updates FromRows(Scratch& scratch, const HotTable& hot, const Tiles& tiles) {
  const uint32_t all_rows = RowCount(tiles);
  Scratch temporary = scratch.Nested();
  const uint32_t width = hot.schema.key_words();
  auto* keys = scratch.Take<int64_t>(size_t{all_rows} * width);
  const RowColumns columns = Expand(temporary, tiles, hot.schema, keys, width);

  Updates updates;
  SortArrays<uint32_t> sorted = temporary.TakeSortArrays<uint32_t>(all_rows);
  updates.fresh = hot.index.Resolve(scratch, keys, columns.skip, all_rows, sorted.keys);
  const uint32_t skipped_cell = hot.index.count() + updates.fresh.count;
  scratch->ForEach(all_rows, [rows = sorted.values] HEADCOUNT_KERNEL(size_t i) { rows[i] = i; });
  scratch->SortPairs(sorted, all_rows, BitWidth(skipped_cell - (tiles.any_times ? 0 : 1)));

  const RunStarts runs = EncodeRuns<uint32_t>(scratch, sorted.keys, all_rows);
  updates.count = runs.count;
  updates.rows = all_rows;
  if (tiles.any_times && scratch.Read(sorted.keys + all_rows - 1) == skipped_cell) {
    updates.rows = scratch.Read(runs.offsets + --updates.count);
  }
  updates.offsets = runs.offsets;
  updates.owners = runs.owners;

  auto* cells = scratch.Take<uint32_t>(updates.count);
  auto* tokens = scratch.Take<Token>(updates.rows);
  scratch->ForEach(updates.rows, [=, count = updates.count] HEADCOUNT_KERNEL(size_t i) {
    tokens[i] = columns.tokens[sorted.values[i]];
    if (i < count) cells[i] = sorted.keys[runs.offsets[i]];
  });
  updates.cells = cells;
  updates.tokens = tokens;

  if (tiles.any_values) {
    auto* totals = scratch.Take<Totals>(updates.count);
    scratch->ReduceByKey({sorted.keys, sorted.values, runs.offsets, updates.rows, updates.count},
                         columns.values, columns.has_value, totals);
    updates.totals = totals;
  }
  return updates;
}

}  // namespace headcount::HEADCOUNT_BACKEND
