// Converts the text of rows to the counter's types and gathers it in columns.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/column_builder.h"
#include "common/columns.h"
#include "input/row_source.h"
#include "input/time_parser.h"

namespace headcount::input {

class BatchBuilder {
 public:
  // Checks the options about times and constants. Both arguments must outlive the builder.
  static absl::StatusOr<BatchBuilder> Create(const Options& options, const Mapping& mapping);

  // Whether the mapping's filters leave the row out. It may then be faulty.
  bool LeavesOut(const Row& row) const {
    return !mapping_->filters.empty() && (!row.fault || row.fault->has_other_fields) &&
           !mapping_->Passes(row.fields);
  }
  // Adds the whole row, or nothing. With Options::has_own_times, a row without a time gets
  // `own_time`, or failing that the server's.
  std::optional<Fault> Add(const Row& row, std::optional<int64_t> own_time = {});

  size_t rows() const { return columns_.front().builder.rows(); }
  bool full() const { return rows() % kRowsPerSizeCheck == 0 && HasEnoughBytes(); }
  // Leaves it empty.
  Rows Take();

 private:
  // Adding up the columns' sizes after every row would show in the time per row.
  static constexpr size_t kRowsPerSizeCheck = 16;

  enum class Kind : uint8_t {
    kStringKey,
    kIntKey,
    kUuidKey,
    kIpKey,
    kStringLabel,
    kIntLabel,
    kTime,
    kValue
  };

  // A column, and its part of the row that is being added.
  struct Slot {
    Slot(Kind kind, Column::Form form) : kind(kind), builder(form) {}

    Kind kind;
    ColumnBuilder builder;
    std::string_view bytes;  // Empty if missing.
    int64_t number = 0;
  };

  BatchBuilder(const Options& options, const Mapping& mapping, TimeParser times);
  bool HasEnoughBytes() const;
  std::optional<Fault> ConvertKey(const Row& row);
  absl::Status ConvertTime(const Row& row, std::optional<int64_t> own_time, Slot& slot);
  // The usual forms of a key or a label, which need no other check.
  static bool TakePlain(const Row& row, size_t field, Slot& slot);
  absl::Status Convert(const Row& row, size_t field, Slot& slot);
  std::string_view TimeOf(std::span<const std::string_view> fields);
  absl::Status Convert(std::string_view text, Slot& slot);
  absl::Status ConvertValue(std::string_view text, int64_t& units);
  // Of these fields together.
  Fault Blame(std::span<const size_t> fields, const absl::Status& status) const;

  const Options* options_;
  const Mapping* mapping_;
  TimeParser times_;
  std::vector<Slot> columns_;  // The key, the labels, and then the time and the value if any.
  std::string joined_key_;
  std::string joined_time_;
  std::string pointed_value_;
  std::string number_text_;
  std::array<char, 16> key_bytes_{};
};

}  // namespace headcount::input
