#include "server/ingest/row_checksums.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "engine/memory.h"
#include "engine/sketch/portable.h"

namespace headcount::server {
namespace {

constexpr uint64_t kMissing = 0x8000000000000000;

uint64_t Mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}

uint64_t WordOf(std::string_view bytes) {
  return bytes.empty() ? kMissing : XXH3_64bits(bytes.data(), bytes.size());
}

// Times count in whole seconds, which `divisor` brings about.
void MixColumn(const Column& column, int64_t divisor, std::span<uint64_t> hashes) {
  const auto mix = [&](auto word) {
    if (column.present == nullptr) {
      for (size_t row = 0; row < hashes.size(); ++row) hashes[row] = Mix(hashes[row], word(row));
      return;
    }
    for (size_t row = 0; row < hashes.size(); ++row) {
      hashes[row] = Mix(hashes[row], column.Has(row) ? word(row) : kMissing);
    }
  };
  if (column.absent()) {
    mix([](size_t /*row*/) { return kMissing; });
  } else if (column.form == Column::Form::kInt64 && divisor == 1) {
    mix([fixed = column.fixed](size_t row) { return Column::Load<int64_t>(fixed, row); });
  } else if (column.is_int() && divisor == 1) {
    mix([&](size_t row) { return column.Int(row); });
  } else if (column.is_int()) {
    mix([&](size_t row) { return FloorDivide(column.Int(row), divisor); });
  } else if (column.form == Column::Form::kUuid) {
    mix([&](size_t row) { return WordOf({column.fixed + 16 * row, 16}); });
  } else {
    Array<uint64_t> words(column.entries);
    for (size_t entry = 0; entry < words.size(); ++entry)
      words[entry] = WordOf(column.Entry(entry));
    mix([&](size_t row) { return words[column.Index(row)]; });
  }
}

}  // namespace

Checksums ChecksumsOf(const Batch& batch, size_t first_dimensions, uint64_t first) {
  Array<uint64_t> hashes(batch.rows());
  for (size_t row = 0; row < hashes.size(); ++row) hashes[row] = Mix(1, first + row);
  MixColumn(batch.keys, 1, hashes);
  for (size_t d = 0; d < first_dimensions; ++d) MixColumn(batch.labels[d], 1, hashes);
  // Rows that were sent before a dimension was added are still the same rows without it.
  for (size_t d = first_dimensions; d < batch.labels.size(); ++d) {
    if (batch.labels[d].absent()) continue;
    Array<uint64_t> own(hashes.size(), d);
    MixColumn(batch.labels[d], 1, own);
    for (size_t row = 0; row < own.size(); ++row) {
      if (own[row] != Mix(d, kMissing)) hashes[row] = Mix(hashes[row], own[row]);
    }
  }
  // Absent columns at the end are mixed in as the rows are summed, which saves a pass for each.
  const bool has_neither = batch.times.absent() && batch.values.absent();
  if (!has_neither) {
    MixColumn(batch.times, batch.ticks_per_second, hashes);
    MixColumn(batch.values, 1, hashes);
  }

  Checksums sums(StretchOf(first + hashes.size() - 1) + 1);
  for (size_t stretch = StretchOf(first), row = 0; stretch < sums.size(); ++stretch) {
    uint64_t sum = 0;
    for (const size_t end = std::min(PositionsOf(stretch).end - first, hashes.size()); row < end;
         ++row) {
      sum += has_neither ? Mix(Mix(hashes[row], kMissing), kMissing) : hashes[row];
    }
    sums[stretch] = sum;
  }
  return sums;
}

}  // namespace headcount::server
