// Spans of time, and the days, weeks, months and years of a zone.
#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "common/text.h"

namespace headcount {

// Seconds from `start` up to but not including `end`. The defaults lie beyond any time.
struct Span {
  static constexpr int64_t kOpen = int64_t{1} << 48;

  int64_t start = -kOpen;
  int64_t end = kOpen;

  bool operator==(const Span&) const = default;
  bool has_start() const { return start != -kOpen; }
  bool has_end() const { return end != kOpen; }
};

// As RFC 3339, in UTC.
std::string FormatTime(int64_t time);

// Numbers the seconds, days, weeks, months or years of a zone, from 0 in 1970.
class Calendar {
 public:
  Calendar(Period::Unit unit, absl::TimeZone zone) : unit_(unit), zone_(zone) {}

  int64_t NumberAt(int64_t time) const;
  int64_t StartOf(int64_t number) const;
  // The so many units that hold a time, from a number that is a multiple of `count`.
  Span Around(int64_t time, int64_t count) const;
  // The same time of day, `count` units earlier. A month before March 31 is the end of February.
  int64_t Before(int64_t time, int64_t count) const;

 private:
  int64_t Seconds(absl::CivilSecond local) const;

  Period::Unit unit_;
  absl::TimeZone zone_;
};

}  // namespace headcount
