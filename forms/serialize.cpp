#include "forms/serialize.h"

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/text.h"

namespace headcount::forms {
namespace {

using Kind = Field::Kind;

std::string JsonText(const std::string& text) {
  if (!IsUtf8(text)) return absl::StrCat(R"({"base64":")", absl::Base64Escape(text), "\"}");
  return nlohmann::json(text).dump(-1, ' ', Printable(text) != text);
}

void AppendMember(const Field& field, std::string& to) {
  if (field.kind == Kind::kMarks) {
    for (const absl::string_view mark : absl::StrSplit(field.text, ' ', absl::SkipEmpty())) {
      absl::StrAppend(&to, "\"", mark, "\":true,");
    }
    return;
  }
  const std::string name(field.name);
  // A row's own count is not nested.
  if (field.kind != Kind::kEstimate || name != "distinct") {
    absl::StrAppend(&to, field.is_label ? JsonText(name) : "\"" + name + "\"", ":");
  }
  if (field.kind == Kind::kEstimate) {
    absl::StrAppend(&to, name == "distinct" ? "" : "{", "\"distinct\":", field.text,
                    ",\"lower\":", field.lower, ",\"upper\":", field.upper,
                    ",\"exact\":", field.is_exact ? "true" : "false",
                    name == "distinct" ? "" : "}");
  } else if (field.kind == Kind::kText) {
    to += JsonText(field.text);
  } else if (field.kind == Kind::kCode || field.kind == Kind::kDecimal) {
    absl::StrAppend(&to, "\"", field.text, "\"");
  } else {
    to += field.kind == Kind::kNull ? "null" : field.text;
  }
  to += ',';
}

void AppendCsvText(std::string_view given, std::string& to) {
  std::string text = Printable(given);
  const size_t first = text.find_first_not_of(' ');
  if (first != std::string::npos && std::strchr("=+-@", text[first]) != nullptr)
    text.insert(0, "'");
  if (text.find_first_of("\",; ") == std::string::npos) {
    to += text;
    return;
  }
  absl::StrAppend(&to, "\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

}  // namespace

void AppendJson(const Row& row, std::string& to) {
  to += '{';
  for (size_t i = 0; i < row.size(); ++i) {
    if (row[i].is_label && i == 0) to += "\"group\":{";
    AppendMember(row[i], to);
    if (row[i].is_label && (i + 1 == row.size() || !row[i + 1].is_label))
      to.insert(to.size() - 1, "}");
  }
  to.back() = '}';
  to += '\n';
}

Field JsonArray(std::string_view name, const std::vector<Row>& rows) {
  std::string text;
  for (const Row& row : rows) {
    AppendJson(row, text);
    text.back() = ',';
  }
  return {name, Kind::kId, "[" + text.substr(0, text.size() - 1) + "]"};
}

void AppendCsvHeader(const Row& row, std::string& to) {
  for (const Field& field : row) {
    AppendCsvText(field.name, to);
    to += ',';
    if (field.kind != Kind::kEstimate) continue;
    const std::string prefix = field.name == "distinct" ? "" : std::string(field.name) + "_";
    absl::StrAppend(&to, prefix, "lower,", prefix, "upper,", prefix, "exact,");
  }
  to.back() = '\n';
}

void AppendCsv(const Row& row, std::string& to) {
  for (const Field& field : row) {
    if (field.kind == Kind::kText) {
      AppendCsvText(field.text, to);
    } else {
      to += field.text;
    }
    to += ',';
    if (field.kind != Kind::kEstimate) continue;
    absl::StrAppend(&to, field.lower, ",", field.upper, field.is_exact ? ",true," : ",false,");
  }
  to.back() = '\n';
}

}  // namespace headcount::forms
