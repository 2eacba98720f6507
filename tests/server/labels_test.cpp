#include "server/monitoring/labels.h"

#include <gmock/gmock.h>

namespace headcount::server {
namespace {

// prometheus-cpp throws on a name that starts with two underscores.
TEST(LabelNamesTest, ANameThatGetsAFurtherUnderscoreStaysValid) {
  const Dimension dimensions[] = {{"#"}, {"%"}, {"__"}, {"a.b"}, {"a-b"}};
  EXPECT_THAT(LabelNames(dimensions),
              testing::ElementsAre("_", "dimension___", "dimension____", "a_b", "a_b_"));
}

}  // namespace
}  // namespace headcount::server
