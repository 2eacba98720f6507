// Turns the text of a time into milliseconds since the Unix epoch.
//
// absl::ParseTime costs more than all the other work on a row. So for the usual form,
// 2024-03-04T10:15:00.250+01:00, it is asked once when the day began at that offset, and the time
// of day is added to its answer. A day on which the clocks change takes the slow way.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "input/options.h"
#include "input/time_format.h"

namespace headcount::input {

class TimeParser {
 public:
  // Checks the options about time.
  static absl::StatusOr<TimeParser> Create(const Options& options);

  // Floors to a millisecond. Refuses times outside the years 1 to 9999, and epoch numbers that are
  // evidently in another unit. A date alone is the first instant of its day.
  absl::StatusOr<int64_t> Parse(std::string_view text);

  static absl::Status CheckRange(int64_t milliseconds);

 private:
  struct Day {
    std::string date;
    std::string offset;
    std::optional<int64_t> start;  // Absent unless it is a real day of 24 hours.
  };

  absl::Status SetFormat(const std::string& format);
  std::optional<int64_t> FromDay(std::string_view text);
  std::optional<int64_t> FromEpoch(std::string_view text) const;
  absl::StatusOr<int64_t> FromStandard(std::string_view text) const;
  absl::StatusOr<int64_t> FromFormat(std::string_view text) const;
  absl::StatusOr<int64_t> FromLocal(std::string_view text, absl::Time as_if_utc) const;
  absl::StatusOr<int64_t> FromDate(std::string_view text, absl::Time as_if_utc) const;
  absl::Status CheckUnit(std::string_view text) const;

  absl::TimeZone zone_ = absl::UTCTimeZone();
  std::optional<int> unit_digits_;  // An epoch number counts units of 10^-unit_digits_ seconds.
  std::string format_;              // As given.
  TimeFormat codes_;
  bool format_is_date_ = false;
  bool format_has_offset_ = false;

  std::vector<Day> days_;
  std::string last_text_;  // The last time that took the slow way.
  int64_t last_time_ = 0;
};

}  // namespace headcount::input
