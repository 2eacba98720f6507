// Parquet files, whose parts are their row groups, and Arrow's own files and streams.
#pragma once

#include "input/modules.h"

namespace headcount::input {

absl::StatusOr<std::unique_ptr<ColumnarFile>> OpenColumnarFile(const File& file,
                                                               const Layout& layout);

}  // namespace headcount::input
