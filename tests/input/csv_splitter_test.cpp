#include "input/csv_splitter.h"

#include <random>

#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "tests/input/text_source.h"

namespace headcount::input {
namespace {

TEST(CsvSplitter, ReadsBackAnyFields) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    const bool padded = round % 2 == 1;
    std::vector<std::vector<std::string>> rows(1 + random() % 5);
    std::string text;
    for (auto& row : rows) {
      row.resize(2 + random() % 4);
      for (std::string& field : row) {
        for (size_t n = random() % 6; n > 0; --n) field += "ab \",\r\n"[random() % 7];
        const bool needs_quotes = field.find_first_of(padded ? ",\r\n " : ",\r\n") != field.npos ||
                                  field.starts_with('"') || random() % 4 == 0;
        text += needs_quotes ? '"' + absl::StrReplaceAll(field, {{"\"", "\"\""}}) + '"' : field;
        if (&field != &row.back()) text += padded ? " , " : ",";
      }
      if (&row != &rows.back() || round % 3 > 0) text += round % 5 == 0 ? "\r\n" : "\n";
    }
    LineReader lines = LinesOf(text, 1 + round % 7);
    CsvSplitter splitter({.padded = padded});
    for (const auto& row : rows) {
      ASSERT_TRUE(lines.NextRow());
      ASSERT_EQ(splitter.Split(lines), CsvSplitter::Result::kRow) << text;
      ASSERT_EQ(splitter.size(), row.size()) << text;
      for (size_t i = 0; i < row.size(); ++i) ASSERT_EQ(splitter.field(i), row[i]) << text;
    }
    EXPECT_FALSE(lines.NextRow());
  }
}

}  // namespace
}  // namespace headcount::input
