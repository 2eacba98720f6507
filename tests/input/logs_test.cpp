// Tables as servers and jobs write them: with no header, with comments, or with escapes.
#include "tests/input/fixture.h"

namespace headcount::input {
namespace {

using LogsTest = InputTest;

TEST_F(LogsTest, ColumnsCanBeNamed) {
  options_.dimensions = {{"city"}};
  EXPECT_THAT(ReadText("x,a\ny,b\n"), ElementsAre(HasSubstr("--columns")));
  options_.columns = {"city", "user"};
  for (const char* text : {"x,a\ny,b\n", "\xef\xbb\xbfx;a\r\ny;b", "\n\"x\"\t\"a\"\ny\tb\n",
                           "x a\ny b\n", "city,user\nx,a\ny,b\n"}) {
    EXPECT_THAT(ReadText(text), ElementsAre("a|x", "b|y")) << text;
  }
  EXPECT_THAT(ReadText(""), IsEmpty());
  EXPECT_THAT(ReadText("x;a;1\n"), ElementsAre(HasSubstr("line 1: the row has 3 fields")));
  options_.columns = {"city", "name"};
  EXPECT_THAT(ReadText("x,a\n"), ElementsAre(HasSubstr("no column \"user\"")));
}

TEST_F(LogsTest, AWebServersLog) {
  options_.columns = {"user", "ident", "login", "at", "zone", "request", "status", "bytes"};
  options_.time_column = "at,zone";
  options_.time_format = "[%d/%b/%Y:%H:%M:%S %z]";
  options_.value_column = "bytes";
  options_.nulls = {"-"};
  options_.escape = "\\";
  EXPECT_THAT(ReadText(R"(10.0.0.1 - - [02/Jan/1970:01:00:00 +0100] "GET /a,b HTTP/1.1" 200 12
10.0.0.2 - bo [02/Jan/1970:00:00:01 +0000] "GET /\" x HTTP/1.1" 304 -
)"),
              ElementsAre("10.0.0.1|86400000|12", "10.0.0.2|86401000|"));
}

TEST_F(LogsTest, ACommentNamesTheColumns) {
  options_.dimensions = {{"city"}};
  const std::string zeek =
      "#separator "
      "\\x09\n#fields\tuser\tcity\n#types\tstring\tstring\n\"a\t-\nb\t(empty)\n#close\t1\n";
  const std::string w3c =
      "#Version: 1.0\r\n#Fields: city user\r\nx a\r\n#Fields: user n city\r\nb 1 y\r\n";
  for (const std::string& text : {zeek, w3c}) {
    EXPECT_THAT(ReadText(text), ElementsAre(HasSubstr("--comment '#'")));
  }
  options_.comment = "#";
  EXPECT_THAT(ReadText(zeek), ElementsAre("\"a|", "b|"));
  EXPECT_THAT(ReadText(w3c), ElementsAre("a|x", "b|y"));
  EXPECT_THAT(ReadText("#Fields: user city\na\tx y\n"), ElementsAre("a|x y"));
  EXPECT_THAT(ReadText("#fields user city\n"), IsEmpty());
  EXPECT_THAT(ReadText("#fields user city\na x\n#fields user town\nb y\n"),
              ElementsAre("a|x", HasSubstr("no column \"city\" at line 3")));
}

TEST_F(LogsTest, CommentsAreNoRows) {
  const char* text = "user,n\n-,1\n# made by a job\nb,\"1\n#2\"\n";
  EXPECT_THAT(ReadText(text), ElementsAre("-", HasSubstr("--comment '#'")));
  options_.comment = "#";
  EXPECT_THAT(ReadText("# user,n\n"s + text), ElementsAre("-", "b"));
  EXPECT_EQ(progress_.rows_passed, 2);
  EXPECT_THAT(ReadText("# x\n{\"user\":1}\n", "in.jsonl"), ElementsAre("1"));
}

TEST_F(LogsTest, BackslashesEscapeWithinQuotes) {
  const char* text = R"(user,n
"say \"hi\", twice",1
"C:\\dir\\",1
"a\tb",1
x\y,1
"",1
)";
  EXPECT_THAT(ReadText(text), ElementsAre(HasSubstr("--escape")));
  options_.escape = "\\";
  EXPECT_THAT(ReadText(text),
              ElementsAre("say \"hi\", twice", R"(C:\dir\)", R"(a\tb)", R"(x\y)", ""));
}

}  // namespace
}  // namespace headcount::input
