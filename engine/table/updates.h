// The one form in which batches and fragments reach a table's cells.
#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "engine/table/hot_table.h"

namespace headcount::HEADCOUNT_BACKEND {

// What is about to be added to each of some distinct cells. Building it changes nothing, but leaves
// its new labels pending in the table's dictionary.
struct Updates {
  uint32_t count = 0;
  const uint32_t* cells = nullptr;
  FreshKeys fresh;

  // The tokens of update i are from offsets[i] to offsets[i + 1]. They may repeat, and may be 0.
  uint32_t rows = 0;
  const Token* tokens = nullptr;
  const uint32_t* offsets = nullptr;
  const uint32_t* owners = nullptr;

  // If null, the tokens are whole. Otherwise these give their shape, or else registers to merge.
  const Sketch* sketches = nullptr;
  // If null, each token is one event with no value.
  const Totals* totals = nullptr;
  bool absolute_totals = false;
};

// A cell's sketch before and after.
struct Plan {
  Sketch old;
  Sketch next;
};

// The columns of some batches, in device memory and cut into tiles of rows.
struct Tiles {
  struct Part {
    uint32_t first_tile;
    uint64_t first_row;
    uint64_t rows;
    int64_t window_now;
    int64_t ticks_per_window;
    TickRange accepted;
  };
  struct Tile {
    const Part& part;
    const Column* columns;  // Keys, times, values and then the labels.
    size_t begin;           // Within the part.
    uint32_t rows;
  };
  enum ColumnOf : int { kKeys, kTimes, kValues, kLabels };

  const Part* parts;
  // A string label's `data` points to the dictionary's word for each of its entries.
  const Column* columns;
  uint32_t part_count;
  uint32_t columns_per_part;
  uint32_t count;
  uint64_t rows;
  bool any_times;
  bool any_values;
  // The window of every row, if that is known to be one; 0 if the table has none.
  std::optional<int64_t> only_window;

  HEADCOUNT_DEVICE Tile operator[](uint32_t tile) const {
    const uint32_t p =
        Bisect(1, part_count, [&](uint32_t i) { return parts[i].first_tile <= tile; }) - 1;
    const size_t begin = size_t{tile - parts[p].first_tile} * Device::kTileRows;
    return {parts[p], columns + size_t{p} * columns_per_part, begin,
            static_cast<uint32_t>(std::min<size_t>(parts[p].rows - begin, +Device::kTileRows))};
  }
};

// Calls run(hash) with a function from a row of the tile to the Hash of its key. Choosing the form
// once, out here, leaves loops that vectorise. HasKey says whether the row has a key at all.
template <typename Run>
HEADCOUNT_DEVICE void WithHasher(const Tiles::Tile& tile, Run run) {
  const Column keys = tile.columns[Tiles::kKeys];
  const char* fixed = keys.fixed + tile.begin * keys.width();
  if (keys.form == Column::Form::kInt64) {
    WithInts<int64_t>(fixed,
                      [&](auto load) { run([=](size_t i) { return Hash::OfInt(load(i)); }); });
  } else if (keys.form == Column::Form::kInt32) {
    WithInts<int32_t>(fixed,
                      [&](auto load) { run([=](size_t i) { return Hash::OfInt(load(i)); }); });
  } else if (keys.form == Column::Form::kUuid) {
    run([=](size_t i) { return Hash::OfBytes(fixed + 16 * i, 16); });
  } else {
    const char* offsets = keys.offsets + 4 * tile.begin;
    run([=](size_t i) {
      const auto begin = LoadInt<uint32_t>(offsets, i);
      return Hash::OfBytes(keys.data + begin, LoadInt<uint32_t>(offsets, i + 1) - begin);
    });
  }
}

HEADCOUNT_DEVICE bool HasKey(const Tiles::Tile& tile, size_t i) {
  const Column& keys = tile.columns[Tiles::kKeys];
  const size_t row = tile.begin + i;
  return keys.Has(row) &&
         (keys.form != Column::Form::kString ||
          LoadInt<uint32_t>(keys.offsets, row) != LoadInt<uint32_t>(keys.offsets, row + 1));
}

// None of the batches may be empty.
Tiles TileBatches(Scratch& scratch, HotTable& hot, std::span<const Batch> batches,
                  Staging* staging);

// Any rows: resolves each to its cell, sorts by cell and reduces by key.
Updates FromRows(Scratch& scratch, const HotTable& hot, const Tiles& tiles);

// Many rows that all go to one cell, with no per-row state. Nothing if they do not, or if the rows
// are few, or if the cell is or turns dense and `keep_tokens` says that all its tokens are wanted.
std::optional<Updates> FromRowsOfOneCell(Scratch& scratch, const HotTable& hot, const Tiles& tiles,
                                         absl::FunctionRef<bool(bool is_dense)> keep_tokens);

// The fragment must outlive the result.
Updates FromFragment(Scratch& scratch, HotTable& hot, const Fragment& fragment);

// Cells and their keys, to be written as a fragment.
struct CellList {
  const Cell* cells;
  const int64_t* keys;
  Permutation key_rows;
  uint32_t count;
};

// Takes cells from the front, at least one, until their sketches and labels reach `max_bytes`.
Fragment PackCells(Scratch& scratch, const Schema& schema, CellList list, size_t max_bytes);

class Auditor;

struct CommitOptions {
  bool ignore_limits = false;
  Auditor* auditor = nullptr;
  std::vector<Fragment>* changes = nullptr;
};

// For the steps of a change that has begun to take effect, and so cannot be refused. `step` must
// change nothing if it throws. The caller has made sure that the device has the memory, so that
// only a query or the cache can have taken it since, and those give it back.
void Insist(Budget& budget, absl::FunctionRef<void()> step);

// Works out exactly what the updates need, throws Refusal if that does not fit, and applies them.
void Commit(Scratch& scratch, HotTable& hot, const Updates& updates, const CommitOptions& options);

}  // namespace headcount::HEADCOUNT_BACKEND
