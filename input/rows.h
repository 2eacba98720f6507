// What a read delivers.
#pragma once

#include <memory>
#include <vector>

#include "common/column.h"

namespace headcount::input {

// About 1 MiB of good rows.
struct Rows {
  Column keys;
  std::vector<Column> labels;         // In the order of Options::dimensions.
  Column times;                       // Epoch milliseconds, floored. Absent without a time column.
  Column values;                      // In the counter's decimals. Absent without a value column.
  std::shared_ptr<const void> owner;  // Keeps the columns alive.
};

}  // namespace headcount::input
