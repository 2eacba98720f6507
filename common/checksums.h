// A producer's checksums: one for each stretch of positions, 0, 1, 2 to 3, 4 to 7 and so on. Each
// is a sum over rows, so it does not depend on how they were cut into batches or on their order.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "common/range_set.h"

namespace headcount {

using Checksums = std::vector<uint64_t>;

inline constexpr size_t kStretches = 65;

inline size_t StretchOf(uint64_t position) { return std::bit_width(position); }

inline Positions PositionsOf(size_t stretch) {
  return {stretch == 0 ? 0 : uint64_t{1} << (stretch - 1),
          stretch == 64 ? UINT64_MAX : uint64_t{1} << stretch};
}

inline void AddChecksums(std::span<const uint64_t> more, Checksums& sums) {
  sums.resize(std::max(sums.size(), more.size()));
  for (size_t i = 0; i < more.size(); ++i) sums[i] += more[i];
}

}  // namespace headcount
