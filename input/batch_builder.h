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
  // Checks the options about keys and times. `options` must outlive the builder.
  static absl::StatusOr<BatchBuilder> Create(const Options& options);

  // Adds a whole row, or nothing. `fields` and `names` are in the order of Layout::wanted.
  std::optional<Fault> Add(std::span<const std::string_view> fields,
                           std::span<const std::string> names);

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

  BatchBuilder(const Options& options, TimeParser times);
  absl::Status Convert(std::string_view text, Slot& slot);

  const Options* options_;
  TimeParser times_;
  std::vector<Slot> columns_;  // The key, the labels, and then the time and the value if any.
  std::string joined_key_;
  std::array<char, 16> uuid_{};
};

}  // namespace headcount::input
