#include "engine/calendar.h"

#include <algorithm>

#include "absl/time/civil_time.h"
#include "engine/sketch/portable.h"

namespace headcount {
namespace {

using Unit = Period::Unit;

constexpr absl::CivilDay kEpoch{1970, 1, 1};
constexpr absl::CivilDay kMonday{1970, 1, 5};

}  // namespace

std::string FormatTime(int64_t time) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%SZ", absl::FromUnixSeconds(time), absl::UTCTimeZone());
}

int64_t Calendar::NumberAt(int64_t time) const {
  if (unit_ == Unit::kSecond) return time;
  const absl::CivilDay day = absl::ToCivilDay(absl::FromUnixSeconds(time), zone_);
  switch (unit_) {
    case Unit::kDay:
      return day - kEpoch;
    case Unit::kWeek:
      return FloorDivide(day - kMonday, 7);
    case Unit::kMonth:
      return absl::CivilMonth(day) - absl::CivilMonth(kEpoch);
    default:
      return day.year() - kEpoch.year();
  }
}

int64_t Calendar::StartOf(int64_t number) const {
  switch (unit_) {
    case Unit::kSecond:
      return number;
    case Unit::kDay:
      return Seconds(kEpoch + number);
    case Unit::kWeek:
      return Seconds(kMonday + 7 * number);
    case Unit::kMonth:
      return Seconds(absl::CivilMonth(kEpoch) + number);
    default:
      return Seconds(absl::CivilYear(kEpoch) + number);
  }
}

Span Calendar::Around(int64_t time, int64_t count) const {
  int64_t first = FloorDivide(NumberAt(time), count) * count;
  // Clocks that go back just after midnight show the old day once more.
  if (StartOf(first + count) <= time) first += count;
  return {StartOf(first), StartOf(first + count)};
}

int64_t Calendar::Before(int64_t time, int64_t count) const {
  if (unit_ == Unit::kSecond) return time - count;
  const absl::CivilSecond local = absl::ToCivilSecond(absl::FromUnixSeconds(time), zone_);
  const absl::CivilDay day(local);
  // A day that starts late, because midnight was skipped, still stands for midnight.
  const int64_t clock = time == Seconds(day) ? 0 : local - absl::CivilSecond(day);
  if (unit_ == Unit::kDay || unit_ == Unit::kWeek) {
    return Seconds(absl::CivilSecond(day - count * (unit_ == Unit::kWeek ? 7 : 1)) + clock);
  }
  const absl::CivilMonth month = absl::CivilMonth(day) - count * (unit_ == Unit::kYear ? 12 : 1);
  return Seconds(std::min(absl::CivilSecond(absl::CivilDay(month) + (day.day() - 1)) + clock,
                          absl::CivilSecond(month + 1)));
}

int64_t Calendar::Seconds(absl::CivilSecond local) const {
  return absl::ToUnixSeconds(absl::FromCivil(local, zone_));
}

}  // namespace headcount
