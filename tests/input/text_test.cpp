#include "common/text.h"

#include <limits>
#include <string>

#include "common/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace headcount {
namespace {

using ::testing::HasSubstr;

// The number, or the message.
std::string Outcome(const absl::StatusOr<int64_t>& result) {
  return result.ok() ? std::to_string(*result) : Message(result.status());
}

TEST(ParseDecimal, ScalesExactly) {
  EXPECT_EQ(Outcome(ParseDecimal("12.50", 2)), "1250");
  EXPECT_EQ(Outcome(ParseDecimal("-3", 2)), "-300");
  EXPECT_EQ(Outcome(ParseDecimal("+.5", 1)), "5");
  EXPECT_EQ(Outcome(ParseDecimal("1.5e3", 0)), "1500");
  EXPECT_EQ(Outcome(ParseDecimal("1200E-2", 0)), "12");
  EXPECT_EQ(Outcome(ParseDecimal("007.000000000000000000000000", 0)), "7");
  EXPECT_EQ(Outcome(ParseDecimal("0e99999999999999999999", 18)), "0");
  EXPECT_EQ(Outcome(ParseDecimal("9223372036854775807", 0)), "9223372036854775807");
  EXPECT_EQ(Outcome(ParseDecimal("-9.223372036854775808", 18)), "-9223372036854775808");
}

TEST(ParseDecimal, NamesWhyItRefuses) {
  EXPECT_THAT(Outcome(ParseDecimal("1.005", 2)), HasSubstr("more than 2 decimals"));
  EXPECT_THAT(Outcome(ParseDecimal("1e-99999999999999999999", 0)), HasSubstr("not a whole number"));
  EXPECT_THAT(Outcome(ParseDecimal("1,234", 0)), HasSubstr("has a comma"));
  for (const char* text : {"9223372036854775808", "-9223372036854775809", "1e19", "1e9999999999"}) {
    EXPECT_THAT(Outcome(ParseDecimal(text, 0)), HasSubstr("out of range")) << text;
  }
  for (const char* text : {"", "-", ".", "+-1", "1e", "e1", "1.2.3", "NaN", "0x10", " 1", "1 "}) {
    EXPECT_THAT(Outcome(ParseDecimal(text, 2)), HasSubstr("not a number")) << text;
  }
}

TEST(FormatDecimal, KeepsEveryDecimal) {
  EXPECT_EQ(FormatDecimal(0, 0), "0");
  EXPECT_EQ(FormatDecimal(1'000'000, 2), "10000.00");
  EXPECT_EQ(FormatDecimal(-5, 3), "-0.005");
  EXPECT_EQ(FormatDecimal(absl::Int128Min(), 18), "-170141183460469231731.687303715884105728");
}

TEST(ParseUuid, ReadsBothFormsInEitherCase) {
  for (const char* text :
       {"123e4567-e89b-12d3-a456-426614174000", "123E4567E89B12D3A456426614174000"}) {
    const auto uuid = ParseUuid(text);
    ASSERT_TRUE(uuid.ok()) << text;
    EXPECT_EQ(std::string(uuid->data(), 16),
              std::string("\x12\x3e\x45\x67\xe8\x9b\x12\xd3\xa4\x56\x42\x66\x14\x17\x40\x00", 16));
  }
  for (const char* text :
       {"", "123e4567", "123e4567e-89b-12d3-a456-426614174000",
        "123e4567-e89b-12d3-a456-42661417400g", "-23e4567e89b12d3a456426614174000",
        "123e4567e89b12d3a4564266141740000000"}) {
    EXPECT_FALSE(ParseUuid(text).ok()) << text;
  }
}

TEST(Period, KeepsCalendarUnitsApart) {
  const auto month = ParsePeriod("3mo");
  ASSERT_TRUE(month.ok());
  EXPECT_EQ(month->unit, Period::Unit::kMonth);
  EXPECT_EQ(month->count, 3);
  const auto hours = ParsePeriod("24h");
  ASSERT_TRUE(hours.ok());
  EXPECT_EQ(hours->unit, Period::Unit::kSecond);
  EXPECT_EQ(hours->count, 86'400);
  for (const char* text :
       {"", "7", "d", "0s", "-1d", "1.5h", "1M", "1h30m", "99999999999999999999s", "10001y"}) {
    EXPECT_FALSE(ParsePeriod(text).ok()) << text;
  }
}

TEST(Seconds, RoundTrip) {
  for (const char* text : {"90s", "15m", "36h", "7d"}) {
    EXPECT_EQ(FormatSeconds(ParseSeconds(text).value_or(0)), text);
  }
  EXPECT_EQ(Outcome(ParseSeconds("2w")), "1209600");
  EXPECT_THAT(Outcome(ParseSeconds("1mo")), HasSubstr("no fixed length"));
}

TEST(FormatBytes, ChoosesTheUnit) {
  EXPECT_EQ(FormatBytes(1023), "1023 B");
  EXPECT_EQ(FormatBytes(uint64_t{3} << 29), "1.5 GiB");
  EXPECT_EQ(FormatBytes((1 << 20) - 1), "1.0 MiB");
  EXPECT_EQ(FormatBytes(std::numeric_limits<uint64_t>::max()), "16.0 EiB");
}

TEST(Printable, EscapesWhatCouldControlATerminal) {
  EXPECT_EQ(Printable("Zoë 東京 🙂"), "Zoë 東京 🙂");
  EXPECT_EQ(Printable("\x1b[2J\n\x7f"), R"(\x1b[2J\x0a\x7f)");
  EXPECT_EQ(Printable("\xc2\x9b|\xe2\x80\x8f"), R"(\u009b|\u200f)");
  EXPECT_EQ(Printable("\xff|\xc0\x80|\xed\xa0\x80|\xe2\x82"),
            R"(\xff|\xc0\x80|\xed\xa0\x80|\xe2\x82)");
}

TEST(Quoted, CutsBetweenCharacters) {
  EXPECT_EQ(Quoted("a\tb"), R"("a\x09b")");
  std::string text = "x";
  for (int i = 0; i < 100; ++i) text += "東";
  EXPECT_EQ(Quoted(text), '"' + text.substr(0, 1 + 63 * 3) + "...\"");
  EXPECT_TRUE(IsUtf8(text));
  EXPECT_FALSE(IsUtf8(text.substr(0, 3)));
}

}  // namespace
}  // namespace headcount
