// How kernels read the rows of batches.
#pragma once

#include <optional>

#include "engine/primitives/dictionary.h"
#include "engine/table/cell_index.h"

namespace headcount::HEADCOUNT_BACKEND {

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

inline bool HasNoRows(const Batch& batch) { return batch.rows() == 0; }

// Some batch must have rows. Their new labels are left pending in the dictionary.
Tiles TileBatches(Scratch& scratch, const Schema& schema, Dictionary& dictionary,
                  std::span<const Batch> batches, Staging* staging);

// For work that keeps something for each row.
inline uint32_t RowCount(const Tiles& tiles) {
  if (tiles.rows <= kMaxCells) return tiles.rows;
  throw Refusal{absl::InvalidArgumentError("one call adds at most 2^30 rows to several cells")};
}

// The rows of all tiles, side by side.
struct RowColumns {
  Token* tokens;
  uint8_t* skip;    // Only with times.
  int64_t* values;  // Only with values.
  uint8_t* has_value;
};

// Also writes each row's labels and window, with the rows `width` words apart.
RowColumns Expand(Scratch& scratch, const Tiles& tiles, const Schema& schema, int64_t* all_keys,
                  uint32_t width);

}  // namespace headcount::HEADCOUNT_BACKEND
