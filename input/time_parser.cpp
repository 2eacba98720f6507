#include "input/time_parser.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/time/civil_time.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::input {
namespace {

constexpr size_t kDateBytes = 10;
constexpr size_t kCachedDays = 4096;
constexpr size_t kMaxTimeBytes = 256;
constexpr std::string_view kUnits[] = {"s", "ms", "us", "ns"};
// The seconds from 1973 to 2096. In a unit that is too fine, they all fall in early 1970.
constexpr int64_t kFirstLikelyTime = 100'000'000;
constexpr int64_t kEndOfLikelyTimes = 4'000'000'000;

bool IsInRange(int64_t milliseconds) {
  return milliseconds >= kEarliestTime * 1000 && milliseconds < (kLatestTime + 1) * 1000;
}

// Whether `text` starts like `shape`, in which 0 stands for any digit.
bool HasShape(std::string_view text, std::string_view shape) {
  return text.size() >= shape.size() &&
         std::equal(shape.begin(), shape.end(), text.begin(), [](char wanted, char c) {
           return wanted == '0' ? c >= '0' && c <= '9' : c == wanted;
         });
}

// The two digits at `at`, or 99 if they are not digits.
unsigned TwoDigits(std::string_view text, size_t at) {
  const unsigned tens = static_cast<unsigned char>(text[at]) - unsigned{'0'};
  const unsigned ones = static_cast<unsigned char>(text[at + 1]) - unsigned{'0'};
  return tens < 10 && ones < 10 ? tens * 10 + ones : 99;
}

std::optional<absl::Time> ParseAs(const std::string& format, std::string_view text,
                                  absl::TimeZone zone = absl::UTCTimeZone()) {
  absl::Time time;
  // Abseil stops at a NUL, and reads "infinite-future" in any format.
  if (text.find('\0') != std::string_view::npos ||
      !absl::ParseTime(format, absl::string_view(text.data(), text.size()), zone, &time, nullptr) ||
      time == absl::InfiniteFuture() || time == absl::InfinitePast()) {
    return std::nullopt;
  }
  return time;
}

absl::Status Unreadable(std::string_view text, bool has_unit) {
  if (text.find_first_not_of("0123456789.eE+", 1) == std::string_view::npos &&
      std::ranges::count(text, '.') <= 1 && absl::ascii_isdigit(text.back())) {
    if (has_unit) {
      return Invalid("{} is out of range or finer than a nanosecond; check --time-unit",
                     Quoted(text));
    }
    return Invalid(
        "{} is a number; give --time-unit s, ms, us or ns if it counts from 1970, or "
        "else --time-format",
        Quoted(text));
  }
  const size_t first = text.find_first_not_of("0123456789");
  if ((first == 1 || first == 2) && std::string_view("/.-").find(text[first]) != text.npos) {
    return Invalid(
        "{0} could have the day or the month first; say which, as in --time-format "
        "'%d{1}%m{1}%Y' or '%m{1}%d{1}%Y %H:%M'",
        Quoted(text), text[first]);
  }
  return Invalid(
      "{} is not a valid time such as 2024-03-04T10:15:00Z or 2024-03-04 10:15; for "
      "another form, give --time-format",
      Quoted(text));
}

}  // namespace

absl::StatusOr<TimeParser> TimeParser::Create(const Options& options) {
  TimeParser parser;
  const std::string& unit = options.time_unit;
  if (options.time_column.empty() && !(unit + options.time_format + options.time_zone).empty()) {
    return Invalid("--tz, --time-unit and --time-format need --time to name the time's column");
  }
  const absl::StatusOr<absl::TimeZone> zone = LoadZone(options.time_zone);
  if (!zone.ok()) return Invalid("--tz {}", Message(zone.status()));
  parser.zone_ = *zone;
  if (!unit.empty()) {
    const auto* found = std::ranges::find(kUnits, unit);
    if (found == std::end(kUnits)) {
      return Invalid("--time-unit {} is none of s, ms, us and ns", Quoted(unit));
    }
    if (!options.time_format.empty()) return Invalid("give --time-unit or --time-format, not both");
    parser.unit_digits_ = 3 * static_cast<int>(found - kUnits);
  }
  if (!options.time_format.empty()) HEADCOUNT_TRY(parser.SetFormat(options.time_format));

  return parser;
}

// Writes a time in the format and reads it back, to learn what the format holds.
absl::Status TimeParser::SetFormat(const std::string& format) {
  HEADCOUNT_ASSIGN(codes_, TimeFormat::Create(format));
  const absl::TimeZone utc = absl::UTCTimeZone();
  const absl::Time midnight = absl::FromCivil(absl::CivilDay(2013, 11, 23), utc);
  const absl::Time evening = midnight + absl::Hours(17);
  const std::string sample = absl::FormatTime(format, evening, utc);
  const std::optional<absl::Time> read = ParseAs(codes_.codes(), sample);
  if (read != evening && read != midnight) {
    return Invalid(
        "--time-format {} must give the year, month and day, as in '%d/%m/%Y %H:%M:%S'. "
        "%I needs %p, and seconds with a fraction are %E*S",
        Quoted(format));
  }
  format_ = format;
  format_is_date_ = read == midnight;
  format_has_offset_ = read == ParseAs(codes_.codes(), sample, absl::FixedTimeZone(3600));
  return absl::OkStatus();
}

absl::StatusOr<int64_t> TimeParser::Parse(std::string_view text) {
  if (text.empty()) return Invalid("the time is missing");
  std::optional<int64_t> time;
  if (format_.empty()) time = FromDay(text);
  if (!time && unit_digits_) {
    time = FromEpoch(text);
    // Seconds are never too fine, and a time that is only far ahead is for the server to skip.
    const bool is_early = time && *unit_digits_ > 0 && *time < kEndOfLikelyTimes;
    if (!time || is_early || !IsInRange(*time)) HEADCOUNT_TRY(CheckUnit(text));
  }
  if (!time) {
    if (text != last_text_) {
      HEADCOUNT_ASSIGN(last_time_, format_.empty() ? FromStandard(text) : FromFormat(text));
      last_text_ = text;
    }
    time = last_time_;
  }
  if (!IsInRange(*time)) {
    return Invalid("{} is outside the years 1 to 9999{}", Quoted(text),
                   unit_digits_ ? "; check --time-unit" : "");
  }
  return *time;
}

absl::Status TimeParser::CheckRange(int64_t milliseconds) {
  if (IsInRange(milliseconds)) return absl::OkStatus();
  return Invalid("the time is outside the years 1 to 9999");
}

std::optional<int64_t> TimeParser::FromDay(std::string_view text) {
  std::string_view rest;
  int64_t milliseconds = 0;
  if (text.size() > kDateBytes) {
    if (text.size() < 16 || text.size() > kMaxTimeBytes || (text[10] != 'T' && text[10] != ' ') ||
        text[13] != ':') {
      return std::nullopt;
    }
    const bool has_seconds = text.size() >= 19 && text[16] == ':';
    const unsigned hour = TwoDigits(text, 11);
    const unsigned minute = TwoDigits(text, 14);
    const unsigned second = has_seconds ? TwoDigits(text, 17) : 0;
    if (hour > 23 || minute > 59 || second > 59) return std::nullopt;
    milliseconds = ((hour * 60 + minute) * 60 + second) * 1000;
    rest = text.substr(has_seconds ? 19 : 16);
    if (has_seconds && HasShape(rest, ".0")) {
      rest.remove_prefix(1);
      for (int weight = 100; HasShape(rest, "0"); weight /= 10, rest.remove_prefix(1)) {
        milliseconds += (rest[0] - '0') * weight;
      }
    }
    if (HasShape(rest, ".") || HasShape(rest, "0")) return std::nullopt;
  }
  if (text.size() < kDateBytes || text[4] != '-') return std::nullopt;

  const std::string_view date = text.substr(0, kDateBytes);
  if (days_.empty()) days_.resize(kCachedDays);
  Day& day = days_[((TwoDigits(date, 2) * 12 + TwoDigits(date, 5)) * 31 + TwoDigits(date, 8)) %
                   kCachedDays];
  if (day.date != date || day.offset != rest) {
    day = {.date = std::string(date), .offset = std::string(rest), .start = std::nullopt};
    const absl::StatusOr<int64_t> first = FromStandard(day.date + "T00:00:00" + day.offset);
    const absl::StatusOr<int64_t> last = FromStandard(day.date + "T23:59:59" + day.offset);
    if (first.ok() && last.ok() && *last - *first == 86'399'000) day.start = *first;
  }
  if (!day.start) return std::nullopt;
  return *day.start + milliseconds;
}

std::optional<int64_t> TimeParser::FromEpoch(std::string_view text) const {
  if (HasShape(text, "0000-")) return std::nullopt;
  // Nanoseconds keep any fraction but reach only from 1678 to 2262; coarser units reach further.
  int64_t per_millisecond = 1'000'000;
  for (int digits = 9; digits >= std::max(*unit_digits_, 3); digits -= 3, per_millisecond /= 1000) {
    if (const absl::StatusOr<int64_t> units = ParseDecimal(text, digits - *unit_digits_);
        units.ok()) {
      return *units / per_millisecond - (*units % per_millisecond < 0 ? 1 : 0);
    }
  }
  return std::nullopt;
}

// An error if `text` is a number that gives a likely time only in another unit.
absl::Status TimeParser::CheckUnit(std::string_view text) const {
  double seconds = 0;
  if (!absl::SimpleAtod(text, &seconds)) return absl::OkStatus();
  const std::string_view given = kUnits[*unit_digits_ / 3];
  for (const std::string_view unit : kUnits) {
    if (unit != given && seconds >= kFirstLikelyTime && seconds < kEndOfLikelyTimes) {
      const absl::Time time = absl::FromUnixSeconds(static_cast<int64_t>(seconds));
      return Invalid("{} is no likely time in {}; with --time-unit {} it is {}", Quoted(text),
                     given, unit,
                     absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone()));
    }
    seconds /= 1000;
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> TimeParser::FromStandard(std::string_view text) const {
  // The shape keeps %Y from reading 03-04-24 as the year 3.
  if (HasShape(text, "0000-00-00")) {
    const std::string date = HasShape(text, "0000-00-00 ") ? "%Y-%m-%d " : "%Y-%m-%d%ET";
    for (const char* clock : {"%H:%M:%E*S", "%H:%M"}) {
      for (const char* offset : {" %Ez", " UTC"}) {
        if (const auto time = ParseAs(date + clock + offset, text))
          return absl::ToUnixMillis(*time);
      }
      if (const auto time = ParseAs(date + clock, text)) return FromLocal(text, *time);
    }
    if (const auto time = ParseAs("%Y-%m-%d", text)) return FromDate(text, *time);
  }
  return Unreadable(text, unit_digits_.has_value());
}

absl::StatusOr<int64_t> TimeParser::FromFormat(std::string_view text) const {
  const std::optional<absl::Time> time = ParseAs(codes_.codes(), text);
  if (!time || !codes_.HasAllDigits(text)) {
    return Invalid("{} does not fit --time-format {}", Quoted(text), Quoted(format_));
  }
  const absl::civil_year_t year = absl::ToCivilYear(*time, absl::UTCTimeZone()).year();
  if (year < 100 && text.find(fmt::format("{:04}", year)) == std::string_view::npos) {
    return Invalid("{} would be in the year {}; a two-digit year is %y in --time-format",
                   Quoted(text), year);
  }
  if (format_has_offset_) return absl::ToUnixMillis(*time);
  return format_is_date_ ? FromDate(text, *time) : FromLocal(text, *time);
}

absl::StatusOr<int64_t> TimeParser::FromDate(std::string_view text, absl::Time as_if_utc) const {
  const absl::CivilDay day = absl::ToCivilDay(as_if_utc, absl::UTCTimeZone());
  // Of a midnight that came twice this is the first, and of one that never came the end of the gap.
  const absl::Time start = absl::FromCivil(day, zone_);
  if (absl::ToCivilDay(start, zone_) == day) return absl::ToUnixMillis(start);
  return FromLocal(text, as_if_utc);
}

absl::StatusOr<int64_t> TimeParser::FromLocal(std::string_view text, absl::Time as_if_utc) const {
  const absl::TimeZone::CivilInfo clock = absl::UTCTimeZone().At(as_if_utc);
  const absl::TimeZone::TimeInfo local = zone_.At(clock.cs);
  if (local.kind == absl::TimeZone::TimeInfo::UNIQUE) {
    return absl::ToUnixMillis(local.pre + clock.subsecond);
  }
  return Invalid(
      "{} {} in {}, as daylight saving or another change moved the clocks; write the "
      "time with its offset, such as {}",
      Quoted(text), local.kind == absl::TimeZone::TimeInfo::SKIPPED ? "never came" : "came twice",
      zone_.name(), absl::FormatTime("%Y-%m-%dT%H:%M:%S%Ez", local.pre, zone_));
}

}  // namespace headcount::input
