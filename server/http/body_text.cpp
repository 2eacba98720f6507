#include "server/http/body_text.h"

#include <simdjson.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/limits.h"
#include "common/status.h"
#include "input/line_reader.h"

namespace headcount::server {
namespace {

constexpr int kMostDepth = 256;

void AppendAsLine(std::string_view json, std::string& lines) {
  const auto start = static_cast<ptrdiff_t>(lines.size());
  lines.append(json);
  if (json.contains('\n') || json.contains('\r')) {
    std::replace_if(
        lines.begin() + start, lines.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
  }
  lines += '\n';
}

simdjson::error_code AppendItems(std::string_view text, std::string& lines) {
  lines.reserve(text.size());
  const simdjson::padded_string padded(text);
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document;
  SIMDJSON_TRY(parser.iterate(padded).get(document));
  simdjson::ondemand::array items;
  SIMDJSON_TRY(document.get_array().get(items));
  for (auto item : items) {
    std::string_view json;
    SIMDJSON_TRY(item.raw_json().get(json));
    AppendAsLine(json, lines);
  }
  return document.at_end() ? simdjson::SUCCESS : simdjson::TRAILING_CONTENT;
}

bool IsTooDeep(std::string_view line) {
  if (line.size() <= kMostDepth) return false;
  const auto opens = [](char c) { return c == '{' || c == '['; };
  if (std::ranges::count_if(line, opens) <= kMostDepth) return false;
  int depth = 0;
  bool is_in_text = false;
  for (size_t at = 0; at < line.size() && depth <= kMostDepth; ++at) {
    if (line[at] == '"') is_in_text = !is_in_text;
    if (is_in_text && line[at] == '\\') ++at;
    if (!is_in_text) depth += opens(line[at]) ? 1 : line[at] == '}' || line[at] == ']' ? -1 : 0;
  }
  return depth > kMostDepth;
}

}  // namespace

absl::StatusOr<BodyShape> ShapeBody(std::string& text, std::string format, std::string_view type) {
  const std::string_view content = absl::StripAsciiWhitespace(absl::StripPrefix(text, input::kBom));
  if (format.empty() || format == "auto") {
    format = type.starts_with("text/tab-separated-values") ? "tsv"
             : type.starts_with("text/csv")                ? "csv"
             : content.starts_with('{') || content.starts_with('[') || type.contains("json")
                 ? "jsonl"
                 : "csv";
  }
  if (format == "parquet" || format == "arrow" || content.starts_with("PAR1\x15")) {
    return absl::UnimplementedError("a body is JSON, CSV or lines; give Parquet to the command");
  }
  BodyShape shape{format, format == "jsonl" && content.starts_with('[')};
  const std::string_view first = absl::StripAsciiWhitespace(content.substr(0, content.find('\n')));
  std::string lines;
  if (shape.is_array) {
    if (const simdjson::error_code error = AppendItems(content, lines)) {
      return Invalid("the body is not one whole, valid JSON array: {}",
                     simdjson::error_message(error));
    }
    text = std::move(lines);
  } else if (format == "jsonl" && first == "{") {  // One object, laid out for people.
    AppendAsLine(content, lines);
    text = std::move(lines);
  }

  // A line that is a row takes two bytes at least.
  if (text.size() > 2 * kMaxBatchRows &&
      std::cmp_greater(std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r')),
                       kMaxBatchRows + 1)) {
    return Error(absl::StatusCode::kOutOfRange, "a body has at most {} rows", kMaxBatchRows);
  }
  if (format != "jsonl") return shape;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    if (IsTooDeep(line)) return Invalid("the body nests JSON more than {} deep", kMostDepth);
  }
  return shape;
}

}  // namespace headcount::server
