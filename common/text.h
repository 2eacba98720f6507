// Numbers, durations and labels as people write and read them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/numeric/int128.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace headcount {

// "12.50", "-3" or "1.5e3" in units of 10^-decimals. Refuses what would have to be rounded.
absl::StatusOr<int64_t> ParseDecimal(std::string_view text, int decimals);
// The same, but further decimals are rounded, with a half going away from zero.
absl::StatusOr<int64_t> RoundDecimal(std::string_view text, int decimals);
std::string FormatDecimal(absl::int128 units, int decimals);

// 32 hexadecimal digits in either case, with or without the four dashes.
absl::StatusOr<std::array<char, 16>> ParseUuid(std::string_view text);
// An IPv6 address, or an IPv4 one as ::ffff:a.b.c.d. Brackets and a %zone are dropped.
absl::StatusOr<std::array<char, 16>> ParseIp(std::string_view text);
// The same from its 4 or 16 bytes.
absl::StatusOr<std::array<char, 16>> IpOfBytes(std::string_view bytes);

// A length of time such as "90s", "15m", "6h", "7d", "2w", "1mo" or "1y".
struct Period {
  enum class Unit : uint8_t { kSecond, kDay, kWeek, kMonth, kYear };
  Unit unit = Unit::kSecond;
  int64_t count = 0;
};
absl::StatusOr<Period> ParsePeriod(std::string_view text);
// The same as a fixed length, a day being 86,400 seconds. Months and years have none.
absl::StatusOr<int64_t> ParseSeconds(std::string_view text);
std::string FormatSeconds(int64_t seconds);

// By its IANA name, never by a path. Empty means UTC.
absl::StatusOr<absl::TimeZone> LoadZone(const std::string& name);

// Such as "1.5 GiB".
std::string FormatBytes(uint64_t bytes);

bool IsUtf8(std::string_view text);
// Valid UTF-8 that cannot control a terminal: control and direction codes, and bytes that are not
// UTF-8, become escapes such as \x1b.
std::string Printable(std::string_view text);
// Printable, in quotes and cut to a length that suits a message.
std::string Quoted(std::string_view text);

}  // namespace headcount
