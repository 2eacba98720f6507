// Takes the wanted fields out of JSON objects.
#pragma once

#include "input/row_source.h"

namespace headcount::input {

class JsonFields {
 public:
  // `layout` must outlive it. Without `checks_columns`, it takes every column to exist.
  static std::unique_ptr<JsonFields> Create(const Layout& layout, bool checks_columns);
  virtual ~JsonFields() = default;

  // Sets the row's fields, until the next call, or its fault. True if the text is one valid object.
  // It reads up to LineReader::kPadding bytes after the text, of which the first must be white
  // space.
  virtual bool Read(std::string_view text, Row& row) = 0;

  // As for RowSource. `source` is for the message.
  virtual bool Has(size_t field) const = 0;
  virtual bool HasAllColumns() const = 0;
  virtual absl::Status CheckColumns(std::string_view source,
                                    std::span<const std::string> columns) const = 0;
};

}  // namespace headcount::input
