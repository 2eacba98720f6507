// Many files give the same rows, errors and progress on any number of threads.
#include <random>

#include "tests/input/fixture.h"

namespace headcount::input {
namespace {

using PartsTest = InputTest;

TEST_F(PartsTest, ManyFilesReadAsOnOneThread) {
  options_.key_type = KeyType::kInt;
  options_.dimensions = {{"plan"}};
  options_.added_dimensions = 1;
  options_.only = {"kind=a"};
  for (uint64_t seed = 0; seed < 60; ++seed) {
    std::mt19937_64 random(seed);
    files_.clear();
    for (size_t file = 1 + random() % 12; file > 0; --file) {
      const bool has_plan = random() % 8 != 0;
      std::string text = has_plan ? "user,kind,plan\n" : "user,kind\n";
      for (size_t row = random() % 40; row > 0; --row) {
        text += random() % 100 == 0 ? "bad" : std::to_string(random() % 1000);
        text += fmt::format(",{}{}\n", random() % 4 == 0 ? 'b' : 'a', has_plan ? ",pro" : "");
      }
      files_.push_back(Write(fmt::format("{}.csv", file), random() % 3 == 0 ? Gzip(text) : text));
    }
    options_.skip_bad_rows = random() % 2 == 0;
    options_.skip_rows = random() % 3 == 0 ? random() % 50 : 0;
    options_.chunk_bytes = 20 + random() % 40;
    options_.threads = 1;
    const auto alone = Outcome();
    options_.threads = 3;
    ASSERT_EQ(Outcome(), alone) << "seed " << seed;
  }
}

TEST_F(PartsTest, AFingerprintOfStripesCoversEveryByte) {
  std::string text = "user,note\n";
  while (text.size() <= kStripeBytes) text += "u," + std::string(1 << 20, 'x') + "\n";
  ReadText(text);
  const std::string first = fingerprint_;
  text[text.size() - 2] = 'y';
  ReadText(text);
  EXPECT_NE(fingerprint_, first);
}

}  // namespace
}  // namespace headcount::input
