// Arrow's values as a Row holds them. All but the commonest become the text that a CSV would have.
#pragma once

#include "input/arrow/fields.h"

namespace headcount::input {

// An error if the type cannot serve. `name` is the field's, for advice.
absl::StatusOr<bool> IsNative(const arrow::DataType& type, Mapping::Use use, std::string_view name);

FieldReader ValueReader(const arrow::Array& array, const FieldPath& path);

}  // namespace headcount::input
