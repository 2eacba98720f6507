// Files in a bucket, and any regular file as Arrow reads it.
#pragma once

#include <arrow/io/interfaces.h>

#include "input/modules.h"

namespace headcount::input {

absl::StatusOr<ArrowModule::Objects> FindObjects(const std::string& url);
arrow::Result<std::shared_ptr<arrow::io::RandomAccessFile>> OpenForArrow(const File& file);

// Arrow's message, about this file.
absl::Status Unreadable(std::string_view name, const arrow::Status& status);

}  // namespace headcount::input
