// Batches to updates: hash the keys, resolve rows to cells, sort by cell, reduce by key.
#include "engine/table/updates.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// Finds or makes the device's copy of a batch's bytes.
class Locator {
 public:
  Locator(Scratch& scratch, Staging* staging)
      : scratch_(scratch),
        staged_(staging != nullptr ? staging->memory() : std::span<char>()),
        mirror_(staging != nullptr ? scratch->Staged(*staging) : nullptr) {}

  void Move(Column& column) {
    column.ForEachArray([&](const char*& bytes, size_t length) { Move(bytes, length); });
  }

 private:
  void Move(const char*& bytes, size_t length) {
    const size_t offset =
        reinterpret_cast<uintptr_t>(bytes) - reinterpret_cast<uintptr_t>(staged_.data());
    bytes = offset < staged_.size() ? mirror_ + offset : scratch_.View(std::span(bytes, length));
  }

  Scratch& scratch_;
  std::span<char> staged_;
  const char* mirror_;
};

// Rows that are skipped must leave no labels behind. Empty if every row is accepted.
std::vector<uint8_t> EntriesOfAcceptedRows(const Batch& batch, const Column& labels) {
  const TickRange accepted = AcceptedTicks(batch);
  uint32_t skips = 0;
  for (size_t row = 0; row < batch.times.rows; ++row) {
    skips |= (batch.times.Int(row) < accepted.oldest) | (batch.times.Int(row) > accepted.newest);
  }
  if (skips == 0) return {};
  std::vector<uint8_t> is_wanted(labels.entries);
  for (size_t row = 0; row < labels.rows; ++row) {
    const int64_t time = batch.times.Has(row) ? batch.times.Int(row) : accepted.oldest;
    if (labels.Has(row) && time >= accepted.oldest && time <= accepted.newest) {
      is_wanted[labels.Index(row)] = 1;
    }
  }
  return is_wanted;
}

// A string column, and where the words of its entries go.
struct TextColumn {
  const char* offsets;
  const char* data;
  const uint8_t* is_wanted;  // May be null.
  uint32_t first_entry;
};

void FindEntries(Scratch& scratch, std::span<const TextColumn> host, int64_t* words,
                 uint32_t entries) {
  const TextColumn* columns = scratch.Copy(host);
  scratch->ForEach(entries, [=, count = host.size()] HEADCOUNT_KERNEL(size_t i) {
    const TextColumn& column =
        columns[Bisect(1, count, [&](uint32_t k) { return columns[k].first_entry <= i; }) - 1];
    const auto begin = LoadInt<uint32_t>(column.offsets, i - column.first_entry);
    const auto end = LoadInt<uint32_t>(column.offsets, i - column.first_entry + 1);
    const bool is_wanted =
        column.is_wanted == nullptr || column.is_wanted[i - column.first_entry] != 0;
    words[i] = is_wanted ? TextWord(column.data + begin, end - begin) : 0;
  });
}

// The rows of all tiles, side by side.
struct RowColumns {
  Token* tokens;
  int64_t* keys;
  uint8_t* skip;    // Only with times.
  int64_t* values;  // Only with values.
  uint8_t* has_value;
};

HEADCOUNT_DEVICE int64_t IntAt(const Column& column, size_t row) {
  return column.form == Column::Form::kInt32 ? LoadInt<int32_t>(column.fixed, row)
                                             : LoadInt<int64_t>(column.fixed, row);
}

HEADCOUNT_DEVICE int64_t LabelWord(const Column& column, size_t row, bool is_text) {
  if (column.absent()) return NullWord(is_text);
  if (column.is_int()) return column.Has(row) ? IntAt(column, row) : kNullInt;
  if (!column.Has(row)) return 0;
  const size_t entry = column.form == Column::Form::kString
                           ? row
                           : LoadBytes(column.fixed + row * column.index_bytes, column.index_bytes);
  return reinterpret_cast<const int64_t*>(column.data)[entry];
}

void Expand(Scratch& scratch, const Tiles& tiles, const Schema& schema, RowColumns out) {
  const uint32_t dimensions = schema.dimensions.size();
  const uint32_t width = schema.key_words();
  const TextWords text = TextWords::Of(schema.dimensions);
  const int64_t window_seconds = schema.window_seconds;
  scratch->ForEachTeam(tiles.count, TeamSize::kLarge, [=] HEADCOUNT_KERNEL(size_t t, Team team) {
    const Tiles::Tile tile = tiles[t];
    const size_t first = tile.part.first_row + tile.begin;
    const size_t begin = tile.begin;

    Token* tokens = out.tokens + first;
    WithHasher(tile, [&](auto hash) {
      team.ForEach(tile.rows, [=](size_t i) { tokens[i] = hash(i).token(); });
    });
    if (tile.columns[Tiles::kKeys].present != nullptr || tile.columns[Tiles::kKeys].is_text()) {
      team.ForEach(tile.rows, [&](size_t i) {
        if (!HasKey(tile, i)) tokens[i] = 0;
      });
    }

    int64_t* keys = out.keys + first * width;
    for (uint32_t d = 0; d < dimensions; ++d) {
      const Column labels = tile.columns[Tiles::kLabels + d];
      team.ForEach(tile.rows,
                   [=](size_t i) { keys[i * width + d] = LabelWord(labels, begin + i, text[d]); });
    }

    const Column times = tile.columns[Tiles::kTimes];
    const Tiles::Part part = tile.part;
    team.ForEach(window_seconds > 0 ? tile.rows : 0, [=](size_t i) {
      const bool has_time = !times.absent() && times.Has(begin + i);
      const int64_t time = has_time ? IntAt(times, begin + i) : 0;
      const bool skip = has_time && (time < part.accepted.oldest || time > part.accepted.newest);
      keys[i * width + dimensions] = has_time && !skip
                                         ? FloorDivide(time, part.ticks_per_window) * window_seconds
                                         : part.window_now;
      if (out.skip != nullptr) out.skip[first + i] = skip ? 1 : 0;
    });

    const Column values = tile.columns[Tiles::kValues];
    team.ForEach(out.values != nullptr ? tile.rows : 0, [=](size_t i) {
      const bool has_value = !values.absent() && values.Has(begin + i);
      out.has_value[first + i] = has_value ? 1 : 0;
      out.values[first + i] = has_value ? IntAt(values, begin + i) : 0;
    });
  });
}

}  // namespace

Tiles TileBatches(Scratch& scratch, HotTable& hot, std::span<const Batch> batches,
                  Staging* staging) {
  const int64_t window = hot.schema.window_seconds;
  const auto window_of = [&](const Batch& batch) {
    return window == 0 ? 0 : FloorDivide(batch.now, window) * window;
  };
  Tiles tiles{};
  tiles.part_count = batches.size();
  tiles.columns_per_part = Tiles::kLabels + hot.schema.dimensions.size();
  tiles.only_window = window_of(batches.front());

  Locator locator(scratch, staging);
  std::vector<Tiles::Part> parts;
  std::vector<Column> columns;
  std::vector<const uint8_t*> wanted;  // For each column of string labels.
  for (const Batch& batch : batches) {
    parts.push_back({tiles.count, tiles.rows, batch.rows(), window_of(batch),
                     window * batch.ticks_per_second, AcceptedTicks(batch)});
    tiles.count += (batch.rows() + Device::kTileRows - 1) / Device::kTileRows;
    tiles.rows += batch.rows();
    tiles.any_times |= !batch.times.absent();
    tiles.any_values |= !batch.values.absent();
    if (tiles.any_times || tiles.only_window != window_of(batch)) tiles.only_window.reset();

    const size_t first = columns.size();
    columns.insert(columns.end(), {batch.keys, batch.times, batch.values});
    for (const Column& labels : batch.labels) {
      columns.push_back(labels);
      if (labels.is_text()) wanted.push_back(scratch.Copy(EntriesOfAcceptedRows(batch, labels)));
    }
    columns.resize(first + tiles.columns_per_part);
    for (size_t c = first; c < columns.size() && !batch.on_device; ++c) locator.Move(columns[c]);
  }

  const auto for_each_text = [&](auto visit) {
    for (size_t c = 0; c < columns.size(); ++c) {
      if (c % tiles.columns_per_part >= Tiles::kLabels && columns[c].is_text()) visit(columns[c]);
    }
  };
  size_t entries = 0;
  for_each_text([&](const Column& column) { entries += column.entries; });
  if (entries > kMaxCells) {
    throw Refusal{absl::InvalidArgumentError("one call adds at most 2^30 string labels")};
  }
  const LabelColumn words{scratch.Take<int64_t>(entries), 1, static_cast<uint32_t>(entries)};
  std::vector<TextColumn> texts;
  uint32_t first_entry = 0;
  for_each_text([&](Column& column) {
    texts.push_back({column.offsets, column.data, wanted[texts.size()], first_entry});
    column.data = Column::Bytes(words.words + first_entry);
    first_entry += column.entries;
  });
  if (entries > 0) FindEntries(scratch, texts, words.words, words.count);
  hot.dictionary->Resolve(scratch, words);
  tiles.parts = scratch.Copy(parts);
  tiles.columns = scratch.Copy(columns);
  return tiles;
}

Updates FromRows(Scratch& scratch, const HotTable& hot, const Tiles& tiles) {
  if (tiles.rows > kMaxCells) {
    throw Refusal{absl::InvalidArgumentError("one call adds at most 2^30 rows to several cells")};
  }
  const auto all_rows = static_cast<uint32_t>(tiles.rows);
  Scratch temporary = scratch.Nested();
  const RowColumns columns{temporary.Take<Token>(all_rows),
                           scratch.Take<int64_t>(size_t{all_rows} * hot.schema.key_words()),
                           temporary.Take<uint8_t>(tiles.any_times ? all_rows : 0),
                           temporary.Take<int64_t>(tiles.any_values ? all_rows : 0),
                           temporary.Take<uint8_t>(tiles.any_values ? all_rows : 0)};
  Expand(scratch, tiles, hot.schema, columns);

  Updates updates;
  SortArrays<uint32_t> sorted = temporary.TakeSortArrays<uint32_t>(all_rows);
  updates.fresh = hot.index.Resolve(scratch, columns.keys, columns.skip, all_rows, sorted.keys);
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
