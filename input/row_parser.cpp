#include "input/row_parser.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::input {
namespace {

class KeyLineParser final : public RowParser {
 public:
  KeyLineParser(LineReader lines, const Layout& layout)
      : RowParser(std::move(lines), layout.wanted.size()), layout_(layout) {}

  bool Has(size_t field) const override { return field == 0; }
  std::unique_ptr<RowParser> Fork(LineReader lines) const override {
    return std::make_unique<KeyLineParser>(std::move(lines), layout_);
  }

 private:
  absl::StatusOr<bool> Parse() override {
    const std::string_view key = text();
    fields_[0] = layout_.IsNull(key) ? std::string_view() : key;
    return !layout_.IsComment(key);
  }

  const Layout& layout_;
};

absl::StatusOr<Format> ChooseFormat(const std::string& format, const std::string& path) {
  if (format == "csv") return Format::kCsv;
  if (format == "tsv") return Format::kTsv;
  if (format == "jsonl") return Format::kJsonLines;
  if (format == "lines") return Format::kLines;
  if (!format.empty() && format != "auto") {
    return Invalid("--format {} is none of auto, csv, tsv, jsonl and lines", Quoted(format));
  }
  std::string name = absl::AsciiStrToLower(path);
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  if (name.ends_with(".tsv") || name.ends_with(".tab")) return Format::kTsv;
  if (name.ends_with(".jsonl") || name.ends_with(".ndjson") || name.ends_with(".json")) {
    return Format::kJsonLines;
  }
  return Format::kCsv;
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
  HEADCOUNT_ASSIGN(layout.format, ChooseFormat(options.format, file.path));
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

absl::StatusOr<bool> RowParser::Next() {
  fault_.reset();
  while (lines_.NextRow()) {
    if (lines_.too_long()) {
      fault_ = {"", fmt::format("the line is longer than {}", FormatBytes(kMaxRowBytes))};
      return true;
    }
    if (IsBlank(lines_.line())) continue;
    absl::StatusOr<bool> is_data = Parse();
    if (!lines_.status().ok()) break;
    if (!is_data.ok() || *is_data) return is_data;
  }
  HEADCOUNT_TRY(lines_.status());
  return false;
}

absl::Status Describe(const Fault& fault, std::string_view file, uint64_t first_line,
                      uint64_t last_line) {
  std::string place = fmt::format("{}, line {}", file, first_line);
  if (last_line > first_line) place += fmt::format(" to line {}", last_line);
  if (!fault.column.empty()) place += ", column " + Quoted(fault.column);
  return Invalid("{}: {}", place, fault.reason);
}

absl::StatusOr<std::unique_ptr<RowParser>> OpenParser(const File& file, const Layout& layout,
                                                      const Heartbeat& heartbeat) {
  HEADCOUNT_ASSIGN(auto source, OpenText(file, heartbeat));
  LineReader lines(file.name, std::move(source));
  if (layout.format == Format::kJsonLines) return MakeJsonParser(std::move(lines), layout);
  if (layout.format == Format::kLines) {
    return std::make_unique<KeyLineParser>(std::move(lines), layout);
  }
  return MakeTableParser(std::move(lines), layout);
}

}  // namespace headcount::input
