// Reads a number of digits alone, eight at a time. Lengths vary from row to row, so a loop over
// single digits would have its end mispredicted nearly every time.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include "common/column.h"

namespace headcount::input {

// The 1 to 8 characters at `text` as the first bytes of a word. Nothing beyond them is read.
inline uint64_t WordOf(const char* text, size_t length) {
  static constexpr char kZeros[4] = {};
  const auto byte = [&](size_t at) { return uint64_t{static_cast<uint8_t>(text[at])} << 8 * at; };
  const size_t is_long = length >= 4 ? 1 : 0;
  const char* const sources[] = {kZeros, text};
  const auto four = [&](size_t at) {
    return uint64_t{Column::Load<uint32_t>(sources[is_long] + at, 0)} << 8 * at;
  };
  return byte(0) | byte(length / 2) | byte(length - 1) | four(0) | four(is_long * (length - 4));
}

// False unless the text is 1 to 19 digits whose number fits.
inline bool ParseDigits(std::string_view text, int64_t& number) {
  constexpr uint64_t kEach = 0x0101'0101'0101'0101;
  if (text.empty() || text.size() > std::numeric_limits<uint64_t>::digits10) return false;
  uint64_t sum = 0;
  uint64_t others = 0;
  const auto append = [&](uint64_t digits) {
    others |= (digits | (digits + (0x80 - 10) * kEach)) & 0x80 * kEach;
    digits = (digits * 10 + (digits >> 8)) & 0x00ff'00ff'00ff'00ff;
    digits = (digits * 100 + (digits >> 16)) & 0x0000'ffff'0000'ffff;
    sum = sum * 100'000'000 + static_cast<uint32_t>(digits * 10'000 + (digits >> 32));
  };
  const size_t head = (text.size() - 1) % 8 + 1;
  append((WordOf(text.data(), head) ^ '0' * kEach) << 8 * (8 - head));
  for (size_t at = head; at < text.size(); at += 8) {
    append(Column::Load<uint64_t>(&text[at], 0) ^ '0' * kEach);
  }
  number = static_cast<int64_t>(sum);
  return others == 0 && number >= 0;
}

}  // namespace headcount::input
