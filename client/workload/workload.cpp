#include "client/workload/workload.h"

#include <algorithm>
#include <cmath>

#include "absl/numeric/int128.h"
#include "absl/strings/numbers.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount {
namespace {

constexpr uint64_t kDefaultZipfSize = uint64_t{1} << 20;
// Runs are laid out within blocks of this many rows, so that a row needs only its own block.
constexpr uint64_t kRunBlock = 1 << 16;

// SplitMix64's finalizer.
uint64_t Mix(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

uint64_t Random(uint64_t seed, uint64_t index) {
  return Mix(Mix(seed) + (index + 1) * 0x9e3779b97f4a7c15);
}

uint64_t Below(uint64_t bound, uint64_t random) {
  return bound == 0 ? random : absl::Uint128High64(absl::uint128{random} * bound);
}

// A run is named by its first row.
void FillRuns(const Workload& workload, uint64_t first_row, std::span<int64_t> numbers) {
  uint64_t start = 0;
  uint64_t end = first_row / kRunBlock * kRunBlock;
  for (uint64_t i = 0; i < numbers.size(); ++i) {
    while (end <= first_row + i) {
      start = end;
      end = std::min(start + 1 + Below(workload.size, Random(workload.seed, start)),
                     (start / kRunBlock + 1) * kRunBlock);
    }
    numbers[i] = static_cast<int64_t>(start);
  }
}

}  // namespace

absl::StatusOr<Workload> Workload::Parse(std::string_view text, uint64_t seed) {
  const std::string_view name = text.substr(0, text.find(':'));
  const std::string argument(text.substr(std::min(text.size(), name.size() + 1)));
  uint64_t size = 0;
  const bool has_size = absl::SimpleAtoi(argument, &size) && size > 0 && size <= INT64_MAX / 2;
  const auto* level = std::ranges::find(kEntropyLevels, argument);
  if (text == "sequential") return Workload{Shape::kSequential, 0, seed};
  if (text == "uniform" || (name == "uniform" && has_size)) {
    return Workload{Shape::kUniform, size, seed};
  }
  if (text == "zipf") return Workload{Shape::kZipf, kDefaultZipfSize, seed};
  if (name == "zipf" && has_size) return Workload{Shape::kZipf, size, seed};
  if (name == "runs" && has_size) return Workload{Shape::kRuns, size, seed};
  if (name == "entropy" && level != std::end(kEntropyLevels)) {
    return Workload{Shape::kEntropy, static_cast<uint64_t>(level - kEntropyLevels), seed};
  }
  return Invalid(
      "{} is not a workload; use sequential, uniform[:N], zipf[:N], runs:N, or entropy:BITS with "
      "1, 0.811, 0.544, 0.337, 0.201 or 0",
      Quoted(text));
}

void Workload::Fill(uint64_t first_row, std::span<int64_t> numbers) const {
  const auto fill = [&](auto number) {
    for (size_t i = 0; i < numbers.size(); ++i) {
      numbers[i] = static_cast<int64_t>(number(first_row + i));
    }
  };
  switch (shape) {
    case Shape::kSequential:
      return fill([start = Mix(seed) >> 2](uint64_t row) { return start + row; });
    case Shape::kUniform:
      return fill([&](uint64_t row) { return Below(size, Random(seed, row)); });
    case Shape::kZipf:
      return fill([&, scale = std::log(size + 1.0) * 0x1p-53](uint64_t row) {
        const double power = std::exp(static_cast<double>(Random(seed, row) >> 11) * scale);
        return std::min(static_cast<uint64_t>(power), size) - 1;
      });
    case Shape::kRuns:
      return FillRuns(*this, first_row, numbers);
    case Shape::kEntropy:
      return fill([&](uint64_t row) {
        uint64_t word = ~uint64_t{0};
        for (uint64_t k = 0; k < size; ++k) word &= Random(seed, row * size + k);
        return word;
      });
  }
}

}  // namespace headcount
