#include "engine/batch.h"

#include <algorithm>

#include "absl/numeric/int128.h"
#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount {
namespace {

constexpr char kRowPayload[] = "headcount.v1/row";

int64_t Ticks(int64_t seconds, int64_t ticks_per_second, int64_t plus) {
  return static_cast<int64_t>(std::clamp<absl::int128>(
      absl::int128{seconds} * ticks_per_second + plus, INT64_MIN, INT64_MAX));
}

// The first of `count` items that is bad. The usual answer, none, comes from a loop with no exit,
// which vectorises.
template <typename Bad>
std::optional<size_t> FirstBad(size_t count, Bad bad) {
  uint32_t any = 0;
  for (size_t i = 0; i < count; ++i) any |= bad(i) ? 1 : 0;
  if (any == 0) return std::nullopt;
  size_t i = 0;
  while (!bad(i)) ++i;
  return i;
}

template <typename Index>
std::optional<size_t> FirstIndexPast(const Column& column) {
  if (column.entries > std::numeric_limits<Index>::max()) return std::nullopt;
  const auto entries = static_cast<Index>(column.entries);
  const auto past = [&](size_t row) { return Column::Load<Index>(column.fixed, row) >= entries; };
  if (column.present == nullptr) return FirstBad(column.rows, past);
  return FirstBad(column.rows, [&](size_t row) { return column.Has(row) && past(row); });
}

absl::Status CheckText(const Column& column, std::string_view field, size_t max_bytes) {
  const auto bytes = static_cast<uint32_t>(std::min<size_t>(column.data_bytes, UINT32_MAX));
  const auto longest = static_cast<uint32_t>(max_bytes);
  const auto out_of_range = [&](size_t i) {
    return (column.Offset(i) > column.Offset(i + 1)) | (column.Offset(i + 1) > bytes);
  };
  if (const auto entry = FirstBad(column.entries, [&](size_t i) {
        return out_of_range(i) | (column.Offset(i + 1) - column.Offset(i) > longest);
      })) {
    const std::string problem =
        out_of_range(*entry)
            ? fmt::format("offsets {} to {} do not ascend within the {} bytes of data",
                          column.Offset(*entry), column.Offset(*entry + 1), column.data_bytes)
            : fmt::format("{} bytes is longer than the limit of {}", column.Entry(*entry).size(),
                          max_bytes);
    if (column.form == Column::Form::kString) return BadRow(field, *entry, problem);
    return Invalid("{}: dictionary entry {}: {}", field, *entry, problem);
  }
  if (column.form != Column::Form::kDictionary) return absl::OkStatus();
  const auto row = column.index_bytes == 1   ? FirstIndexPast<uint8_t>(column)
                   : column.index_bytes == 2 ? FirstIndexPast<uint16_t>(column)
                                             : FirstIndexPast<uint32_t>(column);
  if (!row) return absl::OkStatus();
  return BadRow(field, *row,
                fmt::format("index {} is outside the dictionary of {} entries", column.Index(*row),
                            column.entries));
}

absl::Status CheckRows(const Column& column, std::string_view field, size_t rows) {
  if (column.rows == rows) return absl::OkStatus();
  return BadRow(field, std::min(rows, column.rows),
                fmt::format("the column has {} rows, but keys has {}", column.rows, rows));
}

absl::Status CheckKeys(KeyType type, const Batch& batch) {
  const Column& keys = batch.keys;
  const bool fits = type == KeyType::kInt ? keys.is_int() : keys.form == FormOf(type);
  if (!fits) return BadRow("keys", 0, fmt::format("the counter takes {} keys", Name(type)));
  return keys.is_text() && !batch.on_device ? CheckText(keys, "keys", kMaxKeyBytes)
                                            : absl::OkStatus();
}

absl::Status CheckLabels(const Dimension& dimension, const Column& column, const Batch& batch) {
  const std::string field = "labels[" + dimension.name + "]";
  HEADCOUNT_TRY(CheckRows(column, field, batch.rows()));
  if (dimension.type == LabelType::kString) {
    if (!column.is_text()) return BadRow(field, 0, "the dimension takes string labels");
    if (batch.on_device) return Invalid("{}: string labels must be in host memory", field);
    return CheckText(column, field, kMaxLabelBytes);
  }
  if (!column.is_int()) return BadRow(field, 0, "the dimension takes int labels");
  if (column.form == Column::Form::kInt32 || batch.on_device) return absl::OkStatus();
  const auto row = FirstBad(column.rows, [&](size_t i) {
    return Column::Load<int64_t>(column.fixed, i) == kNullInt && column.Has(i);
  });
  return row ? BadRow(field, *row, "an int label must be above -2^63") : absl::OkStatus();
}

absl::StatusOr<Skipped> CheckTimes(const Batch& batch) {
  const Column& times = batch.times;
  const TickRange accepted = AcceptedTicks(batch);
  const auto first = FirstBad(times.rows, [&](size_t row) {
    return (times.Int(row) < accepted.oldest) | (times.Int(row) > accepted.newest);
  });
  Skipped skipped;
  const int64_t earliest = Ticks(kEarliestTime, batch.ticks_per_second, 0);
  for (size_t row = first.value_or(times.rows); row < times.rows; ++row) {
    if (!times.Has(row)) continue;
    const int64_t time = times.Int(row);
    if (time < earliest) return BadRow("times", row, "the time is before the year 1");
    skipped.expired += time < accepted.oldest ? 1 : 0;
    skipped.future += time > accepted.newest ? 1 : 0;
  }
  return skipped;
}

absl::Status CheckNumbers(const Column& column, std::string_view field, bool wanted,
                          std::string_view lacking, size_t rows) {
  if (column.absent()) return absl::OkStatus();
  if (!wanted) return Invalid("{}: the counter was created without {}", field, lacking);
  HEADCOUNT_TRY(CheckRows(column, field, rows));
  return column.is_int() ? absl::OkStatus() : BadRow(field, 0, "the column must hold integers");
}

}  // namespace

absl::StatusOr<Skipped> Inspect(const Schema& schema, const Batch& batch) {
  if (batch.rows() > 0) HEADCOUNT_TRY(CheckKeys(schema.key_type, batch));
  if (batch.labels.size() < schema.first_dimensions() ||
      batch.labels.size() > schema.dimensions.size()) {
    return Invalid("labels: the counter has {} dimensions, but the batch has {}",
                   schema.dimensions.size(), batch.labels.size());
  }
  for (size_t d = 0; d < batch.labels.size(); ++d) {
    if (batch.rows() == 0 && batch.labels[d].rows == 0) continue;
    if (d >= schema.first_dimensions() && batch.labels[d].absent()) continue;
    HEADCOUNT_TRY(CheckLabels(schema.dimensions[d], batch.labels[d], batch));
  }
  HEADCOUNT_TRY(CheckNumbers(batch.times, "times", schema.windowed(), "a window", batch.rows()));
  HEADCOUNT_TRY(CheckNumbers(batch.values, "values", schema.value_decimals.has_value(),
                             "value decimals", batch.rows()));
  return batch.on_device ? Skipped{} : CheckTimes(batch);
}

absl::Status BadRow(std::string_view field, size_t row, std::string_view problem) {
  absl::Status status = Invalid("{}: row {}: {}", field, row, problem);
  status.SetPayload(kRowPayload, absl::Cord(absl::string_view(std::to_string(row))));
  return status;
}

std::optional<uint64_t> RowOf(const absl::Status& status) {
  const auto payload = status.GetPayload(kRowPayload);
  uint64_t row = 0;
  if (!payload || !absl::SimpleAtoi(std::string(*payload), &row)) return std::nullopt;
  return row;
}

TickRange AcceptedTicks(const Batch& batch) {
  return {Ticks(batch.oldest, batch.ticks_per_second, 0),
          Ticks(batch.newest, batch.ticks_per_second, batch.ticks_per_second - 1)};
}

}  // namespace headcount
