// What the codes of a --time-format say, where Abseil's parser does not heed it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace headcount::input {

class TimeFormat {
 public:
  // Refuses codes that would be read wrongly.
  static absl::StatusOr<TimeFormat> Create(std::string_view format);

  // For absl::ParseTime.
  const std::string& codes() const { return codes_; }
  // Whether numbers that run together have all their digits, as 2024111 for %Y%m%d has not.
  bool HasAllDigits(std::string_view text) const;

 private:
  std::string codes_;
  // The lengths of the format's runs of four or more digits. None if no numbers run together.
  std::vector<size_t> runs_;
};

}  // namespace headcount::input
