// The shape of a counter's cells. It only ever gains dimensions.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/column.h"
#include "common/limits.h"

namespace headcount {

// A cell's key is one 64-bit word per dimension and then, with windows, the window's start in
// seconds. engine/label.h gives a label's word. The least int stands for the null int label.
inline constexpr int64_t kNullInt = std::numeric_limits<int64_t>::min();
inline constexpr int kMaxKeyWords = kMaxDimensions + 1;

struct Schema {
  KeyType key_type = KeyType::kString;
  std::vector<Dimension> dimensions;
  int64_t window_seconds = 0;  // 0: no windows.
  std::optional<int> value_decimals;
  int precision = 14;
  // So many of the last dimensions came later. A batch may lack them, and older cells do.
  uint32_t added_dimensions = 0;

  bool operator==(const Schema&) const = default;

  bool windowed() const { return window_seconds > 0; }
  uint32_t key_words() const { return dimensions.size() + (windowed() ? 1 : 0); }

  size_t first_dimensions() const { return dimensions.size() - added_dimensions; }
  // As it was when it had so many dimensions.
  Schema Earlier(size_t count) const;

  absl::Status Check() const;
  // The error lists the dimensions that there are.
  absl::StatusOr<size_t> Find(std::string_view dimension) const;
};

std::string_view Name(KeyType type);

}  // namespace headcount
