#include "input/layout.h"

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "common/text.h"
#include "input/folder.h"
#include "input/header.h"

namespace headcount::input {
namespace {

using namespace std::string_view_literals;

constexpr std::pair<std::string_view, Format> kFormats[] = {
    {"csv", Format::kCsv},     {"tsv", Format::kTsv},         {"jsonl", Format::kJsonLines},
    {"lines", Format::kLines}, {"parquet", Format::kParquet}, {"arrow", Format::kArrow}};
constexpr std::pair<std::string_view, Format> kEndings[] = {
    {".tsv", Format::kTsv},          {".tab", Format::kTsv},        {".jsonl", Format::kJsonLines},
    {".ndjson", Format::kJsonLines}, {".json", Format::kJsonLines}, {".parquet", Format::kParquet},
    {".arrows", Format::kArrow}};

absl::StatusOr<Format> ChooseFormat(const std::string& given, const File& file) {
  for (const auto& [name, format] : kFormats) {
    if (given == name) return format;
  }
  if (!given.empty() && given != "auto") {
    return Invalid("--format {} is none of auto, csv, tsv, jsonl, lines, parquet and arrow",
                   Quoted(given));
  }
  const std::string lower = absl::AsciiStrToLower(file.path);
  std::string_view name = lower;
  for (const char* codec : {".gz", ".zst", ".zstd", ".bz2"}) absl::ConsumeSuffix(&name, codec);
  for (const auto& [ending, format] : kEndings) {
    if (name.ends_with(ending)) return format;
  }
  if (!file.regular) return Format::kCsv;
  HEADCOUNT_ASSIGN(const std::string start, ReadStart(file));
  if (start.starts_with("PAR1\x15")) return Format::kParquet;
  return start.starts_with("ARROW1\0"sv) || start.starts_with("\xff\xff\xff\xff") ? Format::kArrow
                                                                                  : Format::kCsv;
}

absl::StatusOr<std::vector<Delimiter>> ChooseDelimiters(std::string_view given, Format format) {
  using List = std::vector<Delimiter>;
  if (given.empty()) {
    return format == Format::kTsv ? List{{'\t'}, {','}, {';'}, {'|'}}
                                  : List{{','}, {';'}, {'\t'}, {'|'}};
  }
  if (given == "tab" || given == "\\t") return List{{'\t'}};
  const bool padded = given.size() == 2 && given[1] == ' ';
  if ((given.size() != 1 && !padded) || given.find_first_of("\"\r\n") != std::string_view::npos) {
    return Invalid(
        "--delimiter {} must be \"tab\", or one ASCII character that is no quote or line end",
        Quoted(given));
  }
  return List{{.byte = given[0], .padded = padded}};
}

}  // namespace

absl::StatusOr<Layout> ChooseLayout(const Options& options, const Mapping& mapping,
                                    const File& file) {
  Layout layout{mapping};
  HEADCOUNT_ASSIGN(layout.format, ChooseFormat(options.format, file));
  HEADCOUNT_ASSIGN(layout.delimiters, ChooseDelimiters(options.delimiter, layout.format));
  layout.quote_given = !options.quote.empty();
  if (layout.quote_given && options.quote != "\"" && options.quote != "none") {
    return Invalid("--quote {} is neither '\"' nor none", Quoted(options.quote));
  }
  if (!options.escape.empty() && options.escape != "\\") {
    return Invalid("--escape takes only '\\', and not {}", Quoted(options.escape));
  }
  for (Delimiter& delimiter : layout.delimiters) {
    delimiter.quotes = options.quote != "none";
    delimiter.escapes = !options.escape.empty();
  }
  layout.nulls = options.nulls;
  layout.columns = options.columns;
  layout.comment = options.comment;
  if (!layout.columns.empty() && layout.format != Format::kCsv && layout.format != Format::kTsv) {
    return Invalid("--columns is for csv and tsv, and {} is neither", file.name);
  }

  if (layout.is_columnar() && !file.regular) {
    return Invalid("{} is a pipe, and Parquet and Arrow are read only from files", file.name);
  }
  if (layout.is_columnar() || !file.name_in_folder.empty()) {
    for (const auto& [name, text] : PartitionsOf(file)) {
      for (size_t field = 0; field < layout.wanted.size(); ++field) {
        if (MatchName(name, layout.wanted[field]) == Match::kNone) continue;
        layout.given[field] = layout.IsGivenNull(text) ? "" : text;
      }
    }
  }

  if (layout.format == Format::kLines) {
    if (const std::vector<std::string> required = layout.Required(); required.size() > 1) {
      return Invalid(
          "--format lines gives only a key, so it cannot supply {}; use csv, tsv or jsonl",
          Quoted(required[1]));
    }
    layout.wanted[0].clear();
  } else if (std::ranges::any_of(layout.wanted, &std::string::empty)) {
    return Invalid("name the key's column with --key, or give --format lines for one key per line");
  }
  return layout;
}

std::vector<std::string> Layout::Required() const {
  std::vector<std::string> required;
  for (size_t field = 0; field < wanted.size(); ++field) {
    if (!MayLack(field)) required.push_back(wanted[field]);
  }
  return required;
}

}  // namespace headcount::input
