// A file gives the same rows, errors and progress however it is cut into chunks.
#include <random>

#include "tests/input/fixture.h"

namespace headcount::input {
namespace {

class ChunksTest : public InputTest {
 protected:
  // Seeded files of a start and then these lines, of which the first are the more common.
  void Check(const std::string& name, std::string_view start,
             const std::vector<std::string_view>& lines) {
    for (uint64_t seed = 0; seed < 150; ++seed) {
      std::mt19937_64 random(seed);
      const std::string_view ends[] = {"\n", "\r\n", "\r"};
      const size_t kinds = 1 + random() % lines.size();
      std::string text(start);
      for (size_t line = random() % 120; line > 0; --line) {
        text += ends[seed % 3];
        text += fmt::format(fmt::runtime(lines[random() % (1 + random() % kinds)]), line);
      }
      if (random() % 2 == 0) text += ends[seed % 3];
      files_ = {Write(name, text)};
      options_.skip_bad_rows = random() % 4 != 0;
      options_.skip_rows = random() % 3 == 0 ? random() % 20 : 0;
      options_.threads = 1;
      const auto alone = Outcome();
      options_.threads = 3;
      options_.chunk_bytes = 5 + random() % 200;
      ASSERT_EQ(Outcome(), alone) << "seed " << seed;
    }
  }
};

TEST_F(ChunksTest, OfCsv) {
  options_.value_column = "n";
  options_.only = {"kind=a"};
  Check("in.csv", "\xef\xbb\xbfuser,kind,n",
        {"u{},a,1", "u{},b,x", "", "\"u\n{}\n\n\"\"\",a,2", "u{},a,x", "u{},a", "user,kind,n",
         "\"u\nv,a,3\n{}\",a,4", "Total,a,{}", "\"u{},a,5"});
}

TEST_F(ChunksTest, OfJsonLines) {
  options_.dimensions = {{"plan"}};
  options_.added_dimensions = 1;
  Check("in.jsonl", R"({"user":0})",
        {R"({{"user":{}}})", " ", R"({{"user":{})", "[{}]", R"({{"user":{},"plan":"pro"}})"});
}

TEST_F(ChunksTest, OfALogWhoseColumnsChange) {
  options_.comment = "#";
  Check("in.log", "#fields user n\na 0",
        {"u{} 1", "u{} 2", "#close {}", "#fields n user", "#fields user n", "#fields n m"});
}

TEST_F(ChunksTest, AreReadByOtherThreads) {
  std::string text = "user\n";
  for (int row = 0; row < 1000; ++row) text += "12345678\n";
  options_.threads = 2;
  options_.chunk_bytes = 900;
  EXPECT_THAT(ReadText(text), SizeIs(1000));
  EXPECT_GE(batches_, 10);
  EXPECT_EQ(progress_.bytes_read, text.size());
}

}  // namespace
}  // namespace headcount::input
