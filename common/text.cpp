#include "common/text.h"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <limits>
#include <optional>

#include "absl/strings/ascii.h"
#include "common/status.h"
#include "simdjson.h"

namespace headcount {
namespace {

constexpr int64_t kSecondsPerDay = 86'400;

bool Consume(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

// Takes a leading sign, and says whether it was a minus.
bool ConsumeSign(std::string_view& text) { return !Consume(text, '+') && Consume(text, '-'); }

std::string_view ConsumeDigits(std::string_view& text) {
  size_t length = 0;
  while (length < text.size() && absl::ascii_isdigit(text[length])) ++length;
  const std::string_view digits = text.substr(0, length);
  text.remove_prefix(length);
  return digits;
}

// The number whole.fraction * 10^exponent.
struct DecimalText {
  bool negative = false;
  std::string_view whole;
  std::string_view fraction;
  int64_t exponent = 0;
};

std::optional<DecimalText> SplitDecimal(std::string_view text) {
  DecimalText number;
  number.negative = ConsumeSign(text);
  number.whole = ConsumeDigits(text);
  if (Consume(text, '.')) number.fraction = ConsumeDigits(text);
  if (number.whole.empty() && number.fraction.empty()) return std::nullopt;
  if (Consume(text, 'e') || Consume(text, 'E')) {
    const bool negative = ConsumeSign(text);
    const std::string_view digits = ConsumeDigits(text);
    if (digits.empty()) return std::nullopt;
    constexpr int64_t kBeyondAnyText = int64_t{1} << 48;
    for (const char digit : digits) {
      number.exponent = std::min(number.exponent * 10 + (digit - '0'), kBeyondAnyText);
    }
    if (negative) number.exponent = -number.exponent;
  }
  if (!text.empty()) return std::nullopt;
  return number;
}

// The bytes in the character that starts `text`, or 0 if it is not UTF-8.
size_t CharacterBytes(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return 1;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  return length <= text.size() && IsUtf8(text.substr(0, length)) ? length : 0;
}

uint32_t CodePoint(std::string_view character) {
  uint32_t code = static_cast<unsigned char>(character.front());
  if (character.size() > 1) code &= 0x7fU >> character.size();
  for (const char byte : character.substr(1)) code = code << 6 | (byte & 0x3f);
  return code;
}

// The C1 controls, the line and paragraph separators, and Unicode's Bidi_Control characters.
bool IsWideControl(uint32_t code) {
  return (code >= 0x80 && code <= 0x9f) || code == 0x61c || code == 0x200e || code == 0x200f ||
         (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

absl::StatusOr<int64_t> ToUnits(std::string_view text, int decimals, bool rounds) {
  const std::optional<DecimalText> number = SplitDecimal(text);
  if (!number) {
    if (text.find(',') == std::string_view::npos) {
      return Invalid("{} is not a number", Quoted(text));
    }
    return Invalid(
        "{} has a comma, which could mark thousands or decimals; write numbers like 1234.5",
        Quoted(text));
  }

  const uint64_t limit = uint64_t{std::numeric_limits<int64_t>::max()} + (number->negative ? 1 : 0);
  uint64_t units = 0;
  const auto append = [&](uint64_t digit) {
    if (units > (limit - digit) / 10) return false;
    units = units * 10 + digit;
    return true;
  };
  const auto too_large = [&] {
    return Invalid("{} is out of range: the greatest number is {}", Quoted(text),
                   FormatDecimal(std::numeric_limits<int64_t>::max(), decimals));
  };

  // How many digits are still to come before the units' own decimal point.
  int64_t places = static_cast<int64_t>(number->whole.size()) + number->exponent + decimals;
  for (const std::string_view digits : {number->whole, number->fraction}) {
    for (const char digit : digits) {
      if (places-- > 0) {
        if (!append(digit - '0')) return too_large();
      } else if (rounds) {
        if (places == -1 && digit >= '5' && ++units > limit) return too_large();
      } else if (digit != '0') {
        if (decimals == 0) return Invalid("{} is not a whole number", Quoted(text));
        return Invalid("{} has more than {} decimal{}", Quoted(text), decimals,
                       decimals == 1 ? "" : "s");
      }
    }
  }
  for (; places > 0 && units != 0; --places) {
    if (!append(0)) return too_large();
  }
  return static_cast<int64_t>(number->negative ? 0 - units : units);
}

}  // namespace

absl::StatusOr<int64_t> ParseDecimal(std::string_view text, int decimals) {
  return ToUnits(text, decimals, false);
}

absl::StatusOr<int64_t> RoundDecimal(std::string_view text, int decimals) {
  return ToUnits(text, decimals, true);
}

std::string FormatDecimal(absl::int128 units, int decimals) {
  const auto bits = static_cast<absl::uint128>(units);
  const absl::uint128 size = units < 0 ? -bits : bits;
  std::string text =
      fmt::format("{}{:0{}}", units < 0 ? "-" : "", static_cast<__uint128_t>(size), decimals + 1);
  if (decimals > 0) text.insert(text.end() - decimals, '.');
  return text;
}

absl::StatusOr<std::array<char, 16>> ParseUuid(std::string_view text) {
  const bool braced = text.starts_with('{') && text.ends_with('}');
  std::string_view rest = braced ? text.substr(1, text.size() - 2) : text;
  const bool dashed = rest.size() == 36;
  bool good = dashed || rest.size() == 32;
  std::array<char, 16> uuid{};
  for (size_t i = 0; good && i < uuid.size(); ++i) {
    if (dashed && (i == 4 || i == 6 || i == 8 || i == 10)) good = Consume(rest, '-');
    uint8_t byte = 0;
    const char* const pair = &rest.front();
    good = good && std::from_chars(pair, pair + 2, byte, 16).ptr == pair + 2;
    uuid[i] = static_cast<char>(byte);
    rest.remove_prefix(2);
  }
  if (good) return uuid;
  return Invalid("{} is not a uuid such as 123e4567-e89b-12d3-a456-426614174000", Quoted(text));
}

absl::StatusOr<std::array<char, 16>> IpOfBytes(std::string_view bytes) {
  if (bytes.size() != 4 && bytes.size() != 16) {
    return Invalid("an IP address has 4 or 16 bytes, and not {}", bytes.size());
  }
  std::array<char, 16> address{};
  address[10] = address[11] = '\xff';
  std::ranges::copy(bytes, address.end() - bytes.size());
  return address;
}

absl::StatusOr<std::array<char, 16>> ParseIp(std::string_view text) {
  const bool is_v6 = text.contains(':');
  std::string_view bare = text;
  if (is_v6 && bare.ends_with(']') && Consume(bare, '[')) bare.remove_suffix(1);
  if (is_v6) bare = bare.substr(0, bare.find('%'));
  std::array<char, INET6_ADDRSTRLEN> ended{};
  std::array<char, 16> bytes{};
  if (bare.copy(ended.data(), ended.size() - 1) == bare.size() && !bare.contains('\0') &&
      inet_pton(is_v6 ? AF_INET6 : AF_INET, ended.data(), bytes.data()) == 1) {
    return IpOfBytes({bytes.data(), is_v6 ? 16U : 4U});
  }
  return Invalid(
      "{} is not an IP address such as 192.0.2.1 or 2001:db8::1. It takes no port, and IPv4 takes "
      "no leading zeros, which some read as octal",
      Quoted(text));
}

absl::StatusOr<Period> ParsePeriod(std::string_view text) {
  struct Suffix {
    std::string_view name;
    Period::Unit unit;
    int64_t count;
    int64_t most_seconds;
  };
  static constexpr Suffix kSuffixes[] = {
      {"s", Period::Unit::kSecond, 1, 1},
      {"m", Period::Unit::kSecond, 60, 60},
      {"h", Period::Unit::kSecond, 3600, 3600},
      {"d", Period::Unit::kDay, 1, kSecondsPerDay},
      {"w", Period::Unit::kWeek, 1, 7 * kSecondsPerDay},
      {"mo", Period::Unit::kMonth, 1, 31 * kSecondsPerDay},
      {"y", Period::Unit::kYear, 1, 366 * kSecondsPerDay},
  };
  // Longer than the whole range of times, yet safe to add to any of them.
  constexpr int64_t kLongestSeconds = kSecondsPerDay * 366 * 10'000;

  std::string_view name = text;
  const std::string_view digits = ConsumeDigits(name);
  for (const Suffix& suffix : kSuffixes) {
    if (digits.empty() || name != suffix.name) continue;
    int64_t count = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), count).ec != std::errc() ||
        count > kLongestSeconds / suffix.most_seconds) {
      return Invalid("{} is too long: the limit is 10,000 years", Quoted(text));
    }
    if (count == 0) return Invalid("{} is too short: the least is 1s", Quoted(text));
    return Period{.unit = suffix.unit, .count = count * suffix.count};
  }
  return Invalid("{} is not a length of time such as 90s, 15m, 6h, 7d, 2w, 1mo or 1y",
                 Quoted(text));
}

absl::StatusOr<int64_t> ParseSeconds(std::string_view text) {
  HEADCOUNT_ASSIGN(const Period period, ParsePeriod(text));
  switch (period.unit) {
    case Period::Unit::kSecond:
      return period.count;
    case Period::Unit::kDay:
      return period.count * kSecondsPerDay;
    case Period::Unit::kWeek:
      return period.count * 7 * kSecondsPerDay;
    default:
      return Invalid("{} has no fixed length; give it in days, such as 30d or 365d", Quoted(text));
  }
}

std::string FormatSeconds(int64_t seconds) {
  if (seconds == 0 || seconds % 60 != 0) return fmt::format("{}s", seconds);
  if (seconds % 3600 != 0) return fmt::format("{}m", seconds / 60);
  if (seconds % kSecondsPerDay != 0) return fmt::format("{}h", seconds / 3600);
  return fmt::format("{}d", seconds / kSecondsPerDay);
}

absl::StatusOr<absl::TimeZone> LoadZone(const std::string& name) {
  const bool is_name = name.size() <= 64 && name[0] != '/' && name != "localtime" &&
                       name.find_first_of(std::string_view(".:\0", 3)) == std::string::npos;
  absl::TimeZone zone = absl::UTCTimeZone();
  if (name.empty() || name == "UTC") return zone;
  // Abseil remembers every name that it has failed to load, for ever.
  const char* folder = std::getenv("TZDIR");
  const std::filesystem::path zones = folder != nullptr ? folder : "/usr/share/zoneinfo";
  std::error_code error;
  if (is_name && name.find("//") == std::string::npos && is_regular_file(zones / name, error) &&
      absl::LoadTimeZone(name, &zone)) {
    return zone;
  }
  return Invalid("{} is not a known time zone; use a name such as Europe/Berlin or UTC",
                 Quoted(name));
}

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::string_view kPrefixes = "KMGTPE";
  size_t prefix = 0;
  double amount = static_cast<double>(bytes) / 1024;
  for (; amount >= 1023.95; ++prefix) amount /= 1024;  // Never "1024.0 KiB".
  return fmt::format("{:.1f} {}iB", amount, kPrefixes[prefix]);
}

bool IsUtf8(std::string_view text) {
  return text.empty() || simdjson::validate_utf8(text.data(), text.size());
}

std::string Printable(std::string_view text) {
  std::string printable;
  while (!text.empty()) {
    const size_t length = CharacterBytes(text);
    const std::string_view character = text.substr(0, std::max<size_t>(length, 1));
    const uint32_t code = CodePoint(character);
    if (length == 0 || code < 0x20 || code == 0x7f) {
      printable += fmt::format("\\x{:02x}", code);
    } else if (IsWideControl(code)) {
      printable += fmt::format("\\u{:04x}", code);
    } else {
      printable += character;
    }
    text.remove_prefix(character.size());
  }
  return printable;
}

std::string Quoted(std::string_view text) {
  constexpr int kMostCharacters = 64;
  size_t end = 0;
  for (int i = 0; i < kMostCharacters && end < text.size(); ++i) {
    end += std::max<size_t>(CharacterBytes(text.substr(end)), 1);
  }
  return fmt::format("\"{}{}\"", Printable(text.substr(0, end)), end < text.size() ? "..." : "");
}

}  // namespace headcount
