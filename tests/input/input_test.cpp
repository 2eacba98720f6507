#include <chrono>
#include <future>
#include <tuple>

#include "absl/strings/str_split.h"
#include "common/limits.h"
#include "input/line_reader.h"
#include "tests/input/fixture.h"

namespace headcount::input {
namespace {

TEST_F(InputTest, OrdinaryTablesReadAlike) {
  options_.dimensions = {{"city"}};
  for (const char* text : {
           "user,city\na,x\nb,y\n",
           "\xef\xbb\xbfuser,city\r\na,x\r\nb,y",
           "user,city\ra,x\rb,y\r",
           "\"user\";\"city\"\n\"a\";\"x\"\n\"b\";\"y\"",
           "city\tuser\tother\nx\ta\t\ny\tb\t1,2\n",
           " USER , City \n\na,x\n  \n,\nb,y\n\n",
           "Users, by city\n\nuser,city\na,x\nb,y\n",
           "sep=|\nuser|city\na|x\nb|y\n",
           "\"two\nlines\",user,city,,\n1,a,x,,\n2,b,y,,\n",
           "user,city\na,x\n\xef\xbb\xbfuser,city\nb,y\n",
       }) {
    EXPECT_THAT(ReadText(text), ElementsAre("a|x", "b|y")) << text;
    EXPECT_EQ(progress_.rows_passed, 2);
    EXPECT_EQ(progress_.bytes_read, progress_.bytes_total);
  }
  EXPECT_THAT(ReadText(""), IsEmpty());
  EXPECT_THAT(ReadText("user,city\n"), IsEmpty());
}

TEST_F(InputTest, KeysKeepTheirBytes) {
  EXPECT_THAT(
      ReadText(
          "user,n\n a ,1\n\tA,1\n007,1\n\"x,,\r\n\"\"y\"\"\",1\n5\" disk,1\n\xff\0z,1\n,1\n"sv),
      ElementsAre(" a ", "\tA", "007", "x,,\r\n\"y\"", "5\" disk", "\xff\0z"s, ""));
  options_.format = "lines";
  EXPECT_THAT(ReadText("user\r\n\n \"a\",b \nc"), ElementsAre("user", " \"a\",b ", "c"));
}

TEST_F(InputTest, SpacesAfterDelimitersNeedADecision) {
  const std::string text = "n, user\n1, a\n";
  EXPECT_THAT(ReadText(text), ElementsAre(HasSubstr("--delimiter ', '")));
  options_.delimiter = ", ";
  EXPECT_THAT(ReadText(text), ElementsAre("a"));
  options_.delimiter = ",";
  EXPECT_THAT(ReadText(text), ElementsAre(" a"));
}

TEST_F(InputTest, UnusableFilesNameTheCause) {
  const std::pair<std::string_view, const char*> cases[] = {
      {"id,city\n1,x\n", R"(no column "user"; it has "id", "city")"},
      {"id,role\n1,admin\n2,user\n3,admin\n", "look like rows"},
      {"user,n,user\na,1,b\n", "columns 1 and 3 are both named"},
      {"\xff\xfeu\0s\0e\0r\0\n\0"sv, "UTF-16"},
      {"u\0s\0e\0r\0\n\0"sv, "UTF-16"},
      {"PK\x03\x04", "spreadsheet"},
      {"{\"user\":1}\n", "--format jsonl"},
      {"n:user\n1:a\n", "--delimiter"},
  };
  for (const auto& [text, cause] : cases)
    EXPECT_THAT(ReadText(text), ElementsAre(HasSubstr(cause)));
}

TEST_F(InputTest, EveryFileIsCheckedBeforeAnyRow) {
  const std::string good = Write("good.csv", "user\na\n");
  for (const std::string& bad : {folder_ + "/absent.csv", folder_, Write("bad.csv", "id\n1\n"),
                                 Write("bad.jsonl", "{\"id\":1}\n")}) {
    files_ = {good, bad};
    EXPECT_THAT(ReadAll(), ElementsAre(HasSubstr(bad)));
  }
}

TEST_F(InputTest, ConvertsToTheCountersTypes) {
  options_.key_type = KeyType::kInt;
  options_.dimensions = {{"ad", LabelType::kInt}};
  options_.value_column = "cost";
  options_.value_decimals = 2;
  EXPECT_THAT(ReadText("user,ad,cost\n9007199254740993, 7 ,1.5\n,12.0,\n-1,,2e1\n"),
              ElementsAre("9007199254740993|7|150", "|12|", "-1||2000"));
  const std::pair<std::string, const char*> cases[] = {
      {"x,1,1", R"(column "user": "x" is not a number)"},
      {"1.23457E+15,1,1", "lost digits"},
      {"1,-9223372036854775808,1", R"(column "ad": "-9223372036854775808" is out of range)"},
      {"1,1,0.125", "more than 2 decimals"},
      {"1,1,\"1,234\"", "has a comma"},
      {"1,1,1,234", "has 4 fields and the header has 3"},
      {"1,1", R"(column "cost": the row has 2 fields)"},
  };
  for (const auto& [row, cause] : cases) {
    EXPECT_THAT(ReadText("user,ad,cost\n" + row), ElementsAre(HasSubstr(cause)));
  }
}

TEST_F(InputTest, UuidAndJoinedKeys) {
  options_.key_type = KeyType::kUuid;
  EXPECT_THAT(ReadText("user\n30313233-3435-3637-3839-616263646566\n\"\"\nx\n"),
              ElementsAre("0123456789abcdef", "", HasSubstr("not a uuid")));
  options_.key_columns = {"user", "n"};
  EXPECT_THAT(ReadText("n,user\n"), ElementsAre(HasSubstr("string keys")));
  options_.key_type = KeyType::kString;
  options_.dimensions = {{"n"}};
  EXPECT_THAT(ReadText("n,user\n7,ab\n7,\n"), ElementsAre("\2\0\0\0ab\1\0\0\0"s + "7|7", "|7"));
}

TEST_F(InputTest, ABadRowEndsTheReadAndSkipRowsGoesOn) {
  const std::string text = "user,n\n\"a\nb\",1\n\nc,2\nd\ne,4\n";
  EXPECT_THAT(ReadText(text), ElementsAre("a\nb", "c", HasSubstr(R"(in.csv, line 6, column "n")")));
  EXPECT_EQ(progress_.rows_passed, 2);
  options_.skip_rows = 3;
  EXPECT_THAT(ReadText(text), ElementsAre("e"));
  EXPECT_EQ(progress_.rows_passed, 4);
  options_.skip_rows = 5;
  EXPECT_THAT(ReadText(text), ElementsAre(HasSubstr("more than the 4 data rows")));
}

TEST_F(InputTest, AStrayQuoteCostsOneRow) {
  options_.skip_bad_rows = true;
  EXPECT_THAT(ReadText("user,n\n\"a,1\nb,2\n\"c\",3\n\"d,4\ne,5\n"), ElementsAre("b", "c", "e"));
  EXPECT_THAT(bad_, ElementsAre(HasSubstr("line 2, column \"user\""), HasSubstr("line 5,")));
  EXPECT_EQ(progress_.rows_skipped, 2);
  EXPECT_EQ(progress_.rows_passed, 5);
}

TEST_F(InputTest, QuotesThatOpenOnEveryLineAreNotFollowedToTheEnd) {
  options_.skip_bad_rows = true;
  std::string text = "user,n\n";
  for (int line = 0; line < 100; ++line) text += "a\",\"b\n";
  EXPECT_THAT(ReadText(text + "c,1\n"), ElementsAre("c"));
  ASSERT_THAT(bad_, SizeIs(100));
  EXPECT_THAT(bad_[0], AllOf(HasSubstr("line 2:"), HasSubstr("far too many fields")));
}

TEST_F(InputTest, QuotesThatSwallowRowsNeedADecision) {
  const std::string text = "user\tquery\nal\tfan\nann\t\"cheap tv\nbo\tradio\r\n\ndi\ttv 55\"\n";
  for (const bool skip : {false, true}) {
    options_.skip_bad_rows = skip;
    EXPECT_THAT(ReadText(text),
                ElementsAre("al", AllOf(HasSubstr("line 3 to line 6"), HasSubstr("--quote none"))));
    EXPECT_EQ(progress_.rows_passed, 1);
  }
  for (const char* other : {"user,n\n\"a,1\nb\",2\n", "user,n,m\na,\"1,2\nb\",3,4\n",
                            "user\n\"a\nb\"\n", "user,\"size\na,5\"\n"}) {
    EXPECT_THAT(ReadText(other), ElementsAre(HasSubstr("--quote none"))) << other;
  }
  EXPECT_THAT(ReadText("user,n\na,\"Dear Bo,\nhello\"\n"), ElementsAre("a"));
  options_.quote = "none";
  EXPECT_THAT(ReadText(text), ElementsAre("al", "ann", "bo", "di"));
  EXPECT_THAT(ReadText("user,\"n\n\"a\",\"\n"), ElementsAre("\"a\""));
  options_.quote = "\"";
  EXPECT_THAT(ReadText(text), ElementsAre("al", "ann"));
  options_.quote = "'";
  EXPECT_THAT(ReadText(text), ElementsAre(HasSubstr("neither")));
}

TEST_F(InputTest, NullMarkersAreMissingUnlessQuoted) {
  options_.format = "lines";
  EXPECT_THAT(ReadText("\\N\n\\Nx\nNA\n"), ElementsAre("", "\\Nx", "NA"));
  options_.format = "";
  options_.dimensions = {{"ad", LabelType::kInt}};
  options_.value_column = "cost";
  EXPECT_THAT(ReadText("user\tad\tcost\n\\N\t\\N\t\\N\n\"\\N\"\t1\t2\nNA\t1\t2\n"),
              ElementsAre("||", "\\N|1|2", "NA|1|2"));
  options_.nulls = {"NA", "NaN"};
  EXPECT_THAT(ReadText("user,ad,cost\nNA,\\N,NaN\n\"NA\",1,2\n"), ElementsAre("||", "NA|1|2"));
  EXPECT_THAT(ReadText(R"({"user":"\\N","ad":"NA","cost":NaN})", "in.jsonl"), ElementsAre("\\N||"));
}

TEST_F(InputTest, ALastRowOfTotalsIsBad) {
  for (const char* row : {"Total,,3", ",GRAND TOTAL:,\"1,200.50\"\r\n,,\n\n", "totals,2,3\n"}) {
    EXPECT_THAT(ReadText("user,city,n\na,x,1\n"s + row),
                ElementsAre("a", AllOf(HasSubstr("line 3:"), HasSubstr("row of totals"))));
  }
  EXPECT_THAT(ReadText("user,city,n\nTotal,,1\n\nTotal,Paris,2\n"), ElementsAre("Total", "Total"));
  EXPECT_THAT(ReadText("user\nTotal\n"), ElementsAre("Total"));
  options_.time_column = "at";
  EXPECT_THAT(ReadText("user,at\nTotal,1970-01-01\n"), ElementsAre("Total|0"));
}

TEST_F(InputTest, TheVectorsThatPythonReadsToo) {
  std::ifstream file(VECTORS);
  ASSERT_TRUE(file.is_open());
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('#')) continue;
    const std::vector<std::string> parts = absl::StrSplit(line, '\t');
    const auto& [kind, setting, text, meaning] =
        std::tie(parts.at(0), parts.at(1), parts.at(2), parts.at(3));
    options_ = {};
    options_.key_columns = {"field"};
    std::string read;
    if (kind == "time" || kind == "epoch") {
      options_.key_columns = {"user"};
      (kind == "time" ? options_.time_zone : options_.time_unit) = setting;
      read = Time(text);
      if (!meaning.starts_with('!')) read = read.substr(0, read.find('.'));
    } else {
      if (kind == "int key") options_.key_type = KeyType::kInt;
      if (kind == "uuid key") options_.key_type = KeyType::kUuid;
      if (kind == "key part") options_.key_columns = {"user", "field"};
      if (kind.ends_with("label")) {
        options_.key_columns = {"user"};
        options_.dimensions = {
            {"field", kind == "int label" ? LabelType::kInt : LabelType::kString}};
      }
      read = ReadText("user,field\nu," + text + "\n").at(0);
      if (read.starts_with("u|")) read.erase(0, 2);
    }
    if (meaning.starts_with('!')) {
      EXPECT_THAT(read, AllOf(HasSubstr("line 2"), HasSubstr(meaning.substr(1)))) << line;
    } else {
      EXPECT_EQ(read, meaning) << line;
    }
  }
}

TEST_F(InputTest, RowsPastTheLimitsAreBad) {
  options_.skip_bad_rows = true;
  options_.dimensions = {{"city"}};
  const std::string key(kMaxKeyBytes, 'k');
  const std::string label(kMaxLabelBytes, 'l');
  EXPECT_THAT(ReadText(fmt::format("user,city\n{0},{1}\n{0}k,x\na,{1}l\n\"open,x\n{2}\r\nb\nc,y\n",
                                   key, label, std::string(2 * kMaxRowBytes + 5, 'z'))),
              ElementsAre(key + '|' + label, "c|y"));
  EXPECT_THAT(bad_, ElementsAre(HasSubstr("limit is 65536"), HasSubstr("limit is 4096"),
                                HasSubstr("none closes it"),
                                HasSubstr("line 6: the line is longer"), HasSubstr("line 7,")));
}

TEST_F(InputTest, LargeInputComesInOrderedBatches) {
  std::string text = "user,n\r\n";
  std::vector<std::string> keys;
  for (int i = 0; i < 200'000; ++i) {
    text += fmt::format("\"{}\r\nx\",1\r\n", i);
    keys.push_back(fmt::format("{}\r\nx", i));
  }
  EXPECT_TRUE(ReadText(Gzip(text), "in.csv.gz") == keys);
  EXPECT_GT(batches_, 1);
  EXPECT_THAT(ReadText(text + "bad\r\n").back(), HasSubstr("line 400002,"));

  int calls = 0;
  const auto refuse = [&](const Rows&) { return absl::AbortedError(std::to_string(++calls)); };
  EXPECT_EQ(ReadFiles({.on_rows = refuse}), absl::AbortedError("1"));
  EXPECT_EQ(progress_.rows_passed, 0);
}

TEST_F(InputTest, GzipMayBeJoinedButNotCutShort) {
  EXPECT_THAT(ReadText(Gzip("n\tuser\n1\ta\n") + Gzip("") + Gzip("2\tb\n"), "in.TSV.gz"),
              ElementsAre("a", "b"));
  const std::string whole = Gzip("user\na\nbbb");
  for (size_t size = 2; size < whole.size(); ++size) {
    const std::vector<std::string> lines = ReadText(whole.substr(0, size));
    EXPECT_THAT(lines, AllOf(Contains(HasSubstr("damaged gzip")), Not(Contains(StartsWith("b")))));
  }
}

TEST_F(InputTest, GzipMayBePaddedWithZeros) {
  for (const size_t size : {1, 2, 512, 200'000}) {
    const std::string zeros(size, '\0');
    const std::string padded = Gzip("user\na\n") + zeros;
    EXPECT_THAT(ReadText(padded), ElementsAre("a"));
    EXPECT_THAT(ReadText(padded + Gzip("b\n") + zeros), ElementsAre("a", "b"));
    EXPECT_THAT(ReadText(padded + "b\n").back(), HasSubstr("damaged gzip"));
  }
}

TEST_F(InputTest, JsonFieldsThatAreNotUsedMayBeNaN) {
  options_.key_columns = {"user.id"};
  EXPECT_THAT(ReadText(R"({"x":NaN,"user":{"y":Infinity,"id":1,"z":[NaN]},"w":-Infinity}
{"user":{"id":2},"x":{"y":NaN},"z": NaN }
)",
                       "in.jsonl"),
              ElementsAre("1", "2"));
}

TEST_F(InputTest, JsonKeepsTheTextOfNumbers) {
  options_.dimensions = {{"geo.city"}};
  EXPECT_THAT(ReadText(R"({"user":null}
{}

{"user": 123456789012345678901234567890 ,"other":[{"user":1}]}
{"geo":{"city":"K\u00f6ln"},"User":1.50}
{"USER":"no","user":true,"geo.city":"x"}
)",
                       "in.jsonl"),
              ElementsAre("|", "|", "123456789012345678901234567890|", "1.50|Köln", "true|x"));
}

TEST_F(InputTest, BadJsonNamesTheCause) {
  const std::pair<std::string, const char*> cases[] = {
      {R"({"user":1,"user":2})", "twice"},
      {R"({"user":{"id":1}})", "is an object"},
      {R"({"user":[1]})", "is an array"},
      {R"({"user":NaN})", R"(column "user": the value is not valid JSON)"},
      {R"({"user":12x})", "not valid JSON"},
      {R"({"user":nul})", "not valid JSON"},
      {R"({"user":1}{"user":2})", "one on each line"},
      {R"({"user":1},)", "no comma"},
      {R"({"user":"b)", "one whole"},
      {"7", "JSON object"},
      {"{\"user\":\"\xff\"}", "not UTF-8"},
  };
  for (const auto& [row, cause] : cases) {
    EXPECT_THAT(ReadText("{\"user\":\"a\"}\n" + row, "in.ndjson"),
                ElementsAre("a", AllOf(HasSubstr("line 2"), HasSubstr(cause))));
  }
  EXPECT_THAT(ReadText(R"([{"user":1}])", "in.json"), ElementsAre(HasSubstr("JSON array")));
}

TEST_F(InputTest, StandardTimes) {
  EXPECT_EQ(Time("2024-03-04T10:15:07Z"), "2024-03-04 10:15:07");
  EXPECT_EQ(Time("2024-03-04 10:15:07.9999+05:30"), "2024-03-04 04:45:07.999");
  EXPECT_EQ(Time("2024-03-04 10:15 -0100"), "2024-03-04 11:15:00");
  EXPECT_EQ(Time("2024-03-04 10:15:07.5 UTC"), "2024-03-04 10:15:07.5");
  EXPECT_EQ(Time("2024-02-29"), "2024-02-29 00:00:00");
  EXPECT_EQ(Time("1969-12-31T23:59:59.9995"), "1969-12-31 23:59:59.999");
  EXPECT_EQ(Time("2016-12-31t23:59:60z"), "2017-01-01 00:00:00");
  for (const char* text :
       {"2023-02-29", "2024-03-04T24:00", "2024-03-04 10:15 EST", "2024-03-04T10",
        "2024-03-04T10:15.5", "2024-03-04T10:15:001", "infinite-future"}) {
    EXPECT_THAT(Time(text), HasSubstr("not a valid time")) << text;
  }
  EXPECT_THAT(Time("03/04/2024"), HasSubstr("day or the month first"));
  EXPECT_THAT(Time("03-04-24"), HasSubstr("day or the month first"));
  EXPECT_THAT(Time("1700000000"), HasSubstr("--time-unit"));
  EXPECT_THAT(Time("0001-01-01T00:00:00+01:00"), HasSubstr("years 1 to 9999"));
  EXPECT_THAT(Time(""), HasSubstr("missing"));
}

TEST_F(InputTest, LocalTimes) {
  options_.time_zone = "America/New_York";
  EXPECT_EQ(Time("2024-03-10 01:59"), "2024-03-10 06:59:00");
  EXPECT_EQ(Time("2024-03-10 03:00:00.25"), "2024-03-10 07:00:00.25");
  EXPECT_EQ(Time("2024-07-01"), "2024-07-01 04:00:00");
  EXPECT_EQ(Time("2024-11-03T01:30:00-05:00"), "2024-11-03 06:30:00");
  EXPECT_THAT(Time("2024-03-10 02:30"), HasSubstr("never came"));
  EXPECT_THAT(Time("2024-11-03 01:30"), HasSubstr("came twice"));
  EXPECT_THAT(ReadText("user,at\na,1970-01-01 00:00Z\nb,1970-01-01 00:00\nc,2070-01-01 00:00Z\n"),
              ElementsAre("a|0", "b|18000000", "c|3155760000000"));
  options_.time_zone = "Mars/Olympus";
  EXPECT_THAT(Time("2024-07-01"), HasSubstr("not a known time zone"));
}

TEST_F(InputTest, EpochTimesAreFloored) {
  options_.time_unit = "s";
  EXPECT_EQ(Time("1700000000.1239"), "2023-11-14 22:13:20.123");
  EXPECT_EQ(Time("253402300799"), "9999-12-31 23:59:59");
  EXPECT_THAT(Time("1700000000000"), HasSubstr("--time-unit ms"));
  EXPECT_THAT(Time("1700000000000000000"), HasSubstr("--time-unit"));
  options_.time_unit = "us";
  EXPECT_EQ(Time("-1"), "1969-12-31 23:59:59.999");
  options_.time_unit = "ns";
  EXPECT_EQ(Time("1700000000999999999"), "2023-11-14 22:13:20.999");
}

TEST_F(InputTest, TimeFormats) {
  options_.time_zone = "Europe/Berlin";
  options_.time_format = "%d/%m/%Y %I:%M %p";
  EXPECT_EQ(Time("03/04/2024 01:30 PM"), "2024-04-03 11:30:00");
  EXPECT_THAT(Time("03/04/24 01:30 PM"), HasSubstr("%y"));
  EXPECT_THAT(Time("2024-04-03"), HasSubstr("does not fit"));
  options_.time_format = "%d/%b/%Y:%H:%M:%S %z";
  EXPECT_EQ(Time("10/Oct/2000:13:55:36 -0700"), "2000-10-10 20:55:36");
  for (const char* format : {"%H:%M", "%d/%m/%Y %I:%M", "%F %T %Z"}) {
    options_.time_format = format;
    EXPECT_THAT(Time("1"), AllOf(HasSubstr("%"), Not(HasSubstr("line 2")))) << format;
  }
}

TEST_F(InputTest, HalfDaysNeedTwelveHours) {
  for (const char* format : {"%F %H:%M %p", "%p %F %T", "%F %R %p", "%F %k:%M %p", "%F %OH %P"}) {
    options_.time_format = format;
    EXPECT_THAT(Time("2024-03-10 07:00 PM"), HasSubstr("use %I")) << format;
  }
  options_.time_format = "%F%ET%I:%M %p %%H";
  EXPECT_EQ(Time("2024-03-10T07:00 PM %H"), "2024-03-10 19:00:00");
}

TEST_F(InputTest, NumbersMayRunTogetherWithAllTheirDigits) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"%Y%m%d", "20240310", "2024-03-10 00:00:00"},
      {"%y%m%d", "240310", "2024-03-10 00:00:00"},
      {"%d%m%Y", "10032024", "2024-03-10 00:00:00"},
      {"%d%b%Y%H", "10Mar202407", "2024-03-10 07:00:00"},
      {"%Y%m%d%H", "2024031007", "2024-03-10 07:00:00"},
      {"%Y%m%d%H%M%S", "20240310070809", "2024-03-10 07:08:09"},
      {"%Y%m%d%H%M%S%E3f", "20240310070809250", "2024-03-10 07:08:09.25"},
      {"%Y%m%dT%H%M%E*S%z", "20240310T070809.5+0100", "2024-03-10 06:08:09.5"},
      {"%Y%m%d %H:%M", "20240310 7:08", "2024-03-10 07:08:00"},
      {"%Y%m%d", "2024111", "does not fit"},
      {"%Y%m%d", "202403100", "does not fit"},
      {"%m%d%Y", "1112024", "does not fit"},
      {"%d/%m/%Y %H%M", "10/03/2024 115", "does not fit"},
  };
  for (const auto& [format, text, meaning] : cases) {
    options_.time_format = format;
    EXPECT_THAT(Time(text), HasSubstr(meaning)) << format;
  }
}

TEST_F(InputTest, ADateInAFormatIsItsFirstInstant) {
  options_.time_zone = "America/Santiago";
  options_.time_format = "%d.%m.%Y";
  EXPECT_EQ(Time("08.09.2024"), "2024-09-08 04:00:00");
  options_.time_format = "%d.%m.%Y %H:%M";
  EXPECT_THAT(Time("08.09.2024 00:00"), HasSubstr("never came"));
}

TEST_F(InputTest, FingerprintCoversContentAndMeaning) {
  const auto fingerprint = [&](std::string_view text, const std::string& name) {
    ReadText(text, name);
    return std::exchange(fingerprint_, "");
  };
  const std::string first = fingerprint("user,n\na,1\nb,2\n", "one.csv");
  EXPECT_EQ(first, "8f3ae38e07b6242623521d2b95425b14");  // Servers keep these across upgrades.
  options_.skip_bad_rows = true;
  EXPECT_EQ(fingerprint("user,n\na,1\nb,2\n", "two.csv"), first);
  EXPECT_NE(fingerprint("user,n\na,1\nb,3\n", "one.csv"), first);
  options_.quote = "\"";
  EXPECT_EQ(fingerprint("user,n\na,1\nb,2\n", "one.csv"), first);
  options_.quote = "none";
  EXPECT_NE(fingerprint("user,n\na,1\nb,2\n", "one.csv"), first);
  options_.quote = "";
  options_.nulls = {"a"};
  EXPECT_NE(fingerprint("user,n\na,1\nb,2\n", "one.csv"), first);
  options_.nulls = {};
  options_.key_columns = {"n"};
  EXPECT_NE(fingerprint("user,n\na,1\nb,2\n", "one.csv"), first);
}

TEST_F(InputTest, ASilentPipeDeliversItsRowsAndStops) {
  std::vector<std::string> fingerprints;
  for (const std::string& text : {"user\na\nunfinished"s, Gzip("user\na\n"), "user\nb\n"s}) {
    std::atomic<bool> stop = false;
    options_.stop = &stop;
    batches_ = 0;
    const int pipe = Pipe(text);
    auto lines = std::async(std::launch::async, [&] { return ReadAll(); });
    const auto deadline = std::chrono::steady_clock::now() + 10s;
    while (batches_ == 0 && std::chrono::steady_clock::now() < deadline) lines.wait_for(10ms);
    EXPECT_EQ(batches_, 1);
    stop = true;
    EXPECT_THAT(lines.get(), ElementsAre(SizeIs(1), HasSubstr("stopped")));
    EXPECT_FALSE(progress_.bytes_total.has_value());
    fingerprints.push_back(fingerprint_);
    close(pipe);
  }
  EXPECT_EQ(fingerprints[0], fingerprints[1]);
  EXPECT_NE(fingerprints[0], fingerprints[2]);
}

TEST_F(InputTest, APipeOfJsonMustShowItsKey) {
  options_.format = "jsonl";
  const int pipe = Pipe("{\"id\":1}\n");
  EXPECT_THAT(ReadAll(), ElementsAre(HasSubstr(R"(no row with the field "user")")));
  EXPECT_EQ(progress_.rows_passed, 0);
  close(pipe);
}

}  // namespace
}  // namespace headcount::input
