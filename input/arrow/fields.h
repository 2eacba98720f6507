// Finds a wanted field in an Arrow schema, and reads it from each row as a Row holds it.
#pragma once

#include <arrow/type_fwd.h>

#include <variant>

#include "input/row_source.h"

namespace headcount::input {

// Such as items, 0 and sku for "items[0].sku". A name is of a struct's field or a map's key.
using Step = std::variant<std::string, int64_t>;

struct FieldPath {
  std::vector<Step> steps;  // None if the file lacks the field.
  Mapping::Use use = Mapping::Use::kOther;
  bool is_native = false;  // See Row.
  // Then any value but null makes a bad row. pandas gives a column with nothing in it floats.
  bool has_floats_as_text = false;
};

// For each of Layout::wanted. An error if one is missing or has a type that cannot serve.
absl::StatusOr<std::vector<FieldPath>> FindFields(const arrow::Schema& schema, const Layout& layout,
                                                  std::string_view file);

// The view lasts until the next call.
using FieldReader = std::function<std::string_view(int64_t row)>;
// The batch must outlive the reader.
FieldReader ReaderOf(const arrow::RecordBatch& batch, const FieldPath& path);

}  // namespace headcount::input
