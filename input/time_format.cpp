#include "input/time_format.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::input {
namespace {

// Takes one code, such as %d or %E*S, or one other character.
std::string_view ConsumeItem(std::string_view& format) {
  const size_t last = format[0] == '%' ? format.find_first_not_of("EO*:-_^#0123456789", 1) : 0;
  const std::string_view item = format.substr(0, std::min(last, format.size()) + 1);
  format.remove_prefix(item.size());
  return item;
}

bool IsCode(std::string_view item, std::string_view letters) {
  return item.size() > 1 && letters.find(item.back()) != std::string_view::npos;
}

// How many digits the item starts with, if that is fixed.
size_t Digits(std::string_view item) {
  if (IsCode(item, "Y")) return 4;
  if (IsCode(item, "ymdHIMS")) return 2;
  return absl::ascii_isdigit(item[0]) ? 1 : 0;
}

}  // namespace

absl::StatusOr<TimeFormat> TimeFormat::Create(std::string_view format) {
  TimeFormat result;
  bool has_24_hours = false;
  bool has_half_day = false;
  bool runs_together = false;
  size_t run = 0;
  for (std::string_view rest = format; !rest.empty();) {
    const std::string_view item = ConsumeItem(rest);
    if (IsCode(item, "Z")) {
      return Invalid(
          "--time-format cannot use %Z, as names like CST mean several zones; use %z for "
          "an offset, or write the name out and give --tz");
    }
    has_24_hours |= IsCode(item, "HkRTXc") && item != "%ET";
    has_half_day |= IsCode(item, "pP");
    // %Y takes every digit that follows.
    const bool must_stop =
        item == "%Y" && !rest.empty() && (rest[0] == '%' || Digits(rest.substr(0, 1)) > 0);
    result.codes_ += must_stop ? "%E4Y" : item;

    const size_t digits = Digits(item);
    runs_together |= run > 0 && digits > 0;
    run = IsCode(item, "f") ? 0 : run + digits;  // A fraction has any length.
    if (digits > 0 && !rest.empty()) continue;
    if (run >= 4) result.runs_.push_back(run);
    run = 0;
  }
  if (has_24_hours && has_half_day) {
    return Invalid(
        "--time-format {} has %p with the hours of a 24-hour clock, which would read 7 PM as "
        "07:00; use %I in place of %H",
        Quoted(format));
  }
  if (!runs_together) result.runs_.clear();
  return result;
}

bool TimeFormat::HasAllDigits(std::string_view text) const {
  auto wanted = runs_.begin();
  size_t run = 0;
  for (size_t i = 0; i <= text.size() && wanted != runs_.end(); ++i) {
    if (i < text.size() && absl::ascii_isdigit(text[i])) {
      ++run;
    } else if (std::exchange(run, 0) == *wanted) {
      ++wanted;
    }
  }
  return wanted == runs_.end();
}

}  // namespace headcount::input
