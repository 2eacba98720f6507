#include "engine/table/tiles.h"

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

bool MaySkipRows(const Batch& batch) {
  const TickRange accepted = AcceptedTicks(batch);
  uint32_t skips = 0;
  for (size_t row = 0; row < batch.times.rows; ++row) {
    skips |= (batch.times.Int(row) < accepted.oldest) | (batch.times.Int(row) > accepted.newest);
  }
  return skips != 0;
}

// Rows that are skipped must leave no labels behind.
std::vector<uint8_t> EntriesOfAcceptedRows(const Batch& batch, const Column& labels) {
  const TickRange accepted = AcceptedTicks(batch);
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

}  // namespace

Tiles TileBatches(Scratch& scratch, const Schema& schema, Dictionary& dictionary,
                  std::span<const Batch> batches, Staging* staging) {
  const int64_t window = schema.window_seconds;
  const auto window_of = [&](const Batch& batch) {
    return window == 0 ? 0 : FloorDivide(batch.now, window) * window;
  };
  Tiles tiles{};

  tiles.columns_per_part = Tiles::kLabels + schema.dimensions.size();
  tiles.only_window = window_of(*std::find_if_not(batches.begin(), batches.end(), HasNoRows));

  Locator locator(scratch, staging);
  std::vector<Tiles::Part> parts;
  std::vector<Column> columns;
  std::vector<const uint8_t*> wanted;  // For each column of string labels.
  for (const Batch& batch : batches) {
    if (HasNoRows(batch)) continue;
    ++tiles.part_count;
    parts.push_back({tiles.count, tiles.rows, batch.rows(), window_of(batch),
                     window * batch.ticks_per_second, AcceptedTicks(batch)});
    tiles.count += (batch.rows() + Device::kTileRows - 1) / Device::kTileRows;
    tiles.rows += batch.rows();
    tiles.any_times |= !batch.times.absent();
    tiles.any_values |= !batch.values.absent();
    if (tiles.any_times || tiles.only_window != window_of(batch)) tiles.only_window.reset();

    const size_t first = columns.size();
    columns.insert(columns.end(), {batch.keys, batch.times, batch.values});
    const bool sifts =
        std::any_of(batch.labels.begin(), batch.labels.end(), std::mem_fn(&Column::is_text)) &&
        MaySkipRows(batch);
    for (const Column& labels : batch.labels) {
      columns.push_back(labels);
      if (!labels.is_text()) continue;
      wanted.push_back(sifts ? scratch.Copy(EntriesOfAcceptedRows(batch, labels)) : nullptr);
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
  dictionary.Resolve(scratch, words);
  tiles.parts = scratch.Copy(parts);
  tiles.columns = scratch.Copy(columns);
  return tiles;
}

RowColumns Expand(Scratch& scratch, const Tiles& tiles, const Schema& schema, int64_t* all_keys,
                  uint32_t width) {
  const RowColumns out{scratch.Take<Token>(tiles.rows),
                       scratch.Take<uint8_t>(tiles.any_times ? tiles.rows : 0),
                       scratch.Take<int64_t>(tiles.any_values ? tiles.rows : 0),
                       scratch.Take<uint8_t>(tiles.any_values ? tiles.rows : 0)};
  const uint32_t dimensions = schema.dimensions.size();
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

    int64_t* keys = all_keys + first * width;
    for (uint32_t d = 0; d < dimensions; ++d) {
      const Column labels = tile.columns[Tiles::kLabels + d];
      team.ForEach(tile.rows,
                   [=](size_t i) { keys[i * width + d] = LabelWord(labels, begin + i, text[d]); });
    }

    const Column times = tile.columns[Tiles::kTimes];
    const Tiles::Part part = tile.part;
    // The last window is kept, so that rows in time order need no division.
    int64_t window = 0;
    uint64_t first_tick = 0;
    uint64_t ticks = 0;
    for (size_t i = team.lane; window_seconds > 0 && i < tile.rows; i += team.size) {
      const bool has_time = !times.absent() && times.Has(begin + i);
      const int64_t time = has_time ? IntAt(times, begin + i) : 0;
      const bool skip = has_time && (time < part.accepted.oldest || time > part.accepted.newest);
      if (has_time && !skip && time - first_tick >= ticks) {
        const int64_t number = FloorDivide(time, part.ticks_per_window);
        window = number * window_seconds;
        first_tick = static_cast<uint64_t>(number) * part.ticks_per_window;
        ticks = part.ticks_per_window;
      }
      keys[i * width + dimensions] = has_time && !skip ? window : part.window_now;
      if (out.skip != nullptr) out.skip[first + i] = skip ? 1 : 0;
    }

    const Column values = tile.columns[Tiles::kValues];
    team.ForEach(out.values != nullptr ? tile.rows : 0, [=](size_t i) {
      const bool has_value = !values.absent() && values.Has(begin + i);
      out.has_value[first + i] = has_value ? 1 : 0;
      out.values[first + i] = has_value ? IntAt(values, begin + i) : 0;
    });
  });
  return out;
}

}  // namespace headcount::HEADCOUNT_BACKEND
