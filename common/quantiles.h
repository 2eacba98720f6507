// What a distribution reports unless it is asked for others.
#pragma once

#include <array>

namespace headcount {

inline constexpr std::array kDefaultQuantiles = {0.0, 0.5, 0.9, 0.99, 1.0};

}  // namespace headcount
