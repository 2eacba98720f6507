#include "input/digits.h"

#include <optional>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"

namespace headcount::input {
namespace {

// From a block of just its size, so that a sanitizer sees any read beyond it.
std::optional<int64_t> Parsed(std::string_view text) {
  const std::vector<char> own(text.begin(), text.end());
  int64_t number = 0;
  return ParseDigits({own.data(), own.size()}, number) ? std::optional(number) : std::nullopt;
}

TEST(ParseDigits, ReadsEveryLength) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 10'000; ++trial) {
    const auto number = static_cast<int64_t>(random() >> (1 + trial % 63));
    ASSERT_EQ(Parsed(std::to_string(number)), number);
  }
  EXPECT_EQ(Parsed("0000000000000000007"), 7);
  EXPECT_EQ(Parsed("9223372036854775807"), INT64_MAX);
}

TEST(ParseDigits, RefusesAnyOtherByteAtAnyPlace) {
  for (size_t length = 1; length <= 19; ++length) {
    for (size_t at = 0; at < length; ++at) {
      for (int byte = 0; byte < 256; ++byte) {
        std::string text(length, '0');
        text[at] = static_cast<char>(byte);
        ASSERT_EQ(Parsed(text).has_value(), byte >= '0' && byte <= '9') << text;
      }
    }
  }
}

TEST(ParseDigits, RefusesWhatDoesNotFit) {
  for (const char* text :
       {"", "9223372036854775808", "9999999999999999999", "18446744073709551617"}) {
    EXPECT_EQ(Parsed(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace headcount::input
