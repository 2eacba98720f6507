// Seeded streams of numbers, for keys and labels. Any row can be made without those before it.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"

namespace headcount {

struct Workload {
  enum class Shape : uint8_t {
    kSequential,  // 0, 1, 2 and so on, from a start that the seed gives; 0 for seed 0.
    kUniform,     // Below `size`; all 64 bits if it is 0.
    kZipf,        // floor(exp(u ln(size + 1))) - 1 for uniform u: below `size`, a few of them hot.
    kRuns,        // Ascending, in runs of 1 to `size` equal numbers.
    kEntropy,     // The AND of `size` random words, from 1 to 5, or for 0 a constant.
  };

  Shape shape = Shape::kSequential;
  uint64_t size = 0;
  uint64_t seed = 0;

  // "sequential", "uniform[:N]", "zipf[:N]", "runs:N" or "entropy:BITS".
  static absl::StatusOr<Workload> Parse(std::string_view text, uint64_t seed);

  void Fill(uint64_t first_row, std::span<int64_t> numbers) const;
};

// Per bit, by the number of words that kEntropy combines.
inline constexpr std::string_view kEntropyLevels[] = {"0", "1", "0.811", "0.544", "0.337", "0.201"};

}  // namespace headcount
