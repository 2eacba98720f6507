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
#include "input/reader.h"
#include "input/row_parser.h"
#include "input/time_parser.h"

namespace headcount::input {

class BatchBuilder {
 public:
  // Checks the options about times and constants. Both arguments must outlive the builder.
  static absl::StatusOr<BatchBuilder> Create(const Options& options, const Mapping& mapping);

  // Whether the mapping's filters leave the parser's row out. It may then be faulty.
  bool LeavesOut(const RowParser& parser) const {
    return !mapping_->filters.empty() && (!parser.fault() || parser.fault()->has_other_fields) &&
           !mapping_->Passes(parser.fields());
  }
  // Adds the parser's whole row, or nothing.
  std::optional<Fault> Add(const RowParser& parser);

  size_t rows() const { return columns_.front().builder.rows(); }
  bool full() const;
  // Valid until the next change.
  Rows View();
  void Clear();

 private:
  enum class Kind : uint8_t {
    kStringKey,
    kIntKey,
    kUuidKey,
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
  std::optional<Fault> ConvertKey(std::span<const std::string_view> fields);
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
  std::array<char, 16> uuid_{};
};

}  // namespace headcount::input
