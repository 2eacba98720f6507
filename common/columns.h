// Some rows, as a reader gives them and a writer takes them.
#pragma once

#include <memory>
#include <vector>

#include "common/column.h"

namespace headcount {

struct Columns {
  Column keys;
  std::vector<Column> labels;  // In the order of the counter's dimensions. Added ones are optional.
  Column times;                // Optional: milliseconds since the Unix epoch.
  Column values;               // Optional: in units of the counter's last decimal.
  // If set, it keeps the columns alive and unchanged, and they are sent without being copied.
  std::shared_ptr<const void> owner;
};

}  // namespace headcount
