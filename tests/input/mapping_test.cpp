// The flags that say which fields make an event.
#include "tests/input/fixture.h"

namespace headcount::input {
namespace {

using MappingTest = InputTest;

TEST_F(MappingTest, ALabelComesFromAnyFieldOrAConstant) {
  options_.dimensions = {{"country"}, {"shard", LabelType::kInt}, {"sku"}, {"plan"}};
  options_.added_dimensions = 2;
  options_.labels = {"country=geo.country", "sku=items[1].sku"};
  options_.constants = {"shard=7"};
  EXPECT_THAT(ReadText(R"({"user":"a","geo":{"country":"NO"},"items":[{"sku":1},{"sku":"x"}]})"
                       "\n"
                       R"({"user":"b","items":[[]],"shard":9})",
                       "in.jsonl"),
              ElementsAre("a|NO|7|x|", "b||7||"));
  EXPECT_THAT(progress_.absent, ElementsAre("plan"));
  // An added dimension that is mapped is no longer optional.
  EXPECT_THAT(ReadText("user,geo.country\na,NO\n"), ElementsAre(HasSubstr("items[1].sku")));

  options_.labels = {};
  options_.constants = {"shard=\\N", "country=a=b"};
  options_.format = "lines";
  EXPECT_THAT(ReadText("a\n"), ElementsAre("a|a=b|||"));
}

TEST_F(MappingTest, MistakesAreRefusedBeforeAnyRow) {
  options_.dimensions = {{"shard", LabelType::kInt}};
  const auto refusal = [&](auto change) {
    const Options before = options_;
    change();
    const std::vector<std::string> lines = ReadText("user,shard,n\na,1,2\n");
    options_ = before;
    return lines.at(0);
  };
  EXPECT_THAT(refusal([&] { options_.labels = {"shards=n"}; }), HasSubstr("no dimension"));
  EXPECT_THAT(refusal([&] { options_.labels = {"shard"}; }), HasSubstr("takes DIM=FIELD"));
  EXPECT_THAT(refusal([&] { options_.constants = {"shard="}; }), HasSubstr("takes DIM=TEXT"));
  EXPECT_THAT(refusal([&] { options_.constants = {"shard=x"}; }), StartsWith("--set shard"));
  EXPECT_THAT(refusal([&] { options_.labels = options_.constants = {"shard=1"}; }),
              HasSubstr("twice"));
  EXPECT_THAT(refusal([&] { options_.only = {"kind=view"}; }), HasSubstr("no column \"kind\""));
  EXPECT_THAT(refusal([&] { options_.key_else = "visitor"; }), HasSubstr("no column \"visitor\""));
  EXPECT_THAT(refusal([&] { options_.time_column = "a,b,c"; }), StartsWith("--time takes"));
  EXPECT_THAT(refusal([&] { options_.round = true; }), HasSubstr("need --value"));
}

TEST_F(MappingTest, ASecondFieldStandsInForAMissingKey) {
  options_.key_else = "visitor";
  EXPECT_THAT(ReadText("user,visitor\na,x\n,y\n\\N,z\n\\N,\n"), ElementsAre("a", "y", "z", ""));
  options_.key_type = KeyType::kInt;
  EXPECT_THAT(ReadText("user,visitor\n1,x\n ,2\n,y\n"),
              ElementsAre("1", "2", HasSubstr("line 4, column \"visitor\"")));
}

TEST_F(MappingTest, AJsonRowThatIsCutShortTakesNothingFromAnEarlierOne) {
  const std::string whole = R"({"a":[{"b":1},5]})";
  options_.key_columns = {"a[1]"};
  for (size_t length = 1; length < whole.size(); ++length) {
    EXPECT_THAT(ReadText(whole + "\n" + whole.substr(0, length), "in.jsonl"),
                ElementsAre("5", HasSubstr("line 2")))
        << length;
  }
}

TEST_F(MappingTest, RowsThatAreFilteredOutAreNotChecked) {
  options_.only = {"kind=view", "app=web", "kind=click", "bot=\\N"};
  options_.value_column = "n";
  EXPECT_THAT(ReadText("user,kind,app,bot,n\na,view,web,,1\nb,buy,web,,x\nc,click,web,,2\n"
                       "d,view,ios,,3\ne,view,web,yes,4\nf,view\n"),
              ElementsAre("a|1", "c|2", HasSubstr("line 7")));
  EXPECT_EQ(progress_.rows_filtered, 3);
  EXPECT_EQ(progress_.rows_passed, 5);

  options_.only = {"kind=view"};
  EXPECT_THAT(ReadText("{\"n\":{},\"kind\":\"buy\"}\n{\"user\":\"a\",\"n\":1,\"kind\":\"view\"}\n"
                       "{\"n\":{},\"kind\n",
                       "in.jsonl"),
              ElementsAre("a|1", HasSubstr("line 3")));
}

TEST_F(MappingTest, ADateAndATimeMakeOne) {
  options_.time_column = "day,at";
  EXPECT_THAT(ReadText("user,day,at\na,1970-01-02, 00:00:01\nb,1970-01-02,\n"),
              ElementsAre("a|86401000", HasSubstr("column \"day,at\": the time is missing")));
}

TEST_F(MappingTest, ValuesAreRoundedOnlyWhenAsked) {
  options_.value_column = "n";
  options_.value_decimals = 2;
  const char* text =
      "user,n\na,3.3000000000000003\nb,3.2999999999999998\nc,-0.005\nd,0.00499\ne,5.5e-17\nf,5e-3\n"
      "g,92233720368547758.075\n";
  EXPECT_THAT(ReadText(text), ElementsAre(HasSubstr("--round")));
  options_.round = true;
  EXPECT_THAT(ReadText(text), ElementsAre("a|330", "b|330", "c|-1", "d|0", "e|0", "f|1",
                                          HasSubstr("out of range")));
}

TEST_F(MappingTest, ADecimalCommaIsNeverGuessed) {
  options_.value_column = "n";
  options_.value_decimals = 3;
  const char* text = "user;n\na;1,25\nb;7\nc;1.234\n";
  EXPECT_THAT(ReadText(text), ElementsAre(HasSubstr("--decimal-comma")));
  options_.decimal_comma = true;
  EXPECT_THAT(ReadText(text), ElementsAre("a|1250", "b|7000", HasSubstr("has a point")));
}

TEST_F(MappingTest, EachFlagMakesOtherInput) {
  options_.dimensions = {{"d"}};
  options_.value_column = "n";
  std::set<std::string> fingerprints;
  const auto read_with = [&](auto change) {
    const Options before = options_;
    change();
    EXPECT_THAT(ReadText("user,d,n\n1,1,1\n"), ElementsAre("1|1|1"));
    EXPECT_TRUE(fingerprints.insert(fingerprint_).second);
    options_ = before;
  };
  read_with([] {});
  read_with([&] { options_.labels = {"d=n"}; });
  read_with([&] { options_.constants = {"d=1"}; });
  read_with([&] { options_.only = {"d=1"}; });
  read_with([&] { options_.key_else = "d"; });
  read_with([&] { options_.columns = {"user", "d", "n"}; });
  read_with([&] { options_.comment = "#"; });
  read_with([&] { options_.escape = "\\"; });
  read_with([&] { options_.round = true; });
  read_with([&] { options_.decimal_comma = true; });
}

}  // namespace
}  // namespace headcount::input
