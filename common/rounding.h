// For numbers that have been floats, such as 3.3000000000000003.
#pragma once

#include "common/text.h"

namespace headcount {

// As ParseDecimal, but further decimals are rounded, with a half going away from zero.
absl::StatusOr<int64_t> RoundDecimal(std::string_view text, int decimals);

}  // namespace headcount
