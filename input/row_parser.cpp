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

 private:
  absl::StatusOr<bool> Parse() override {
    const std::string_view key = text();
    fields_[0] = layout_.IsNull(key) ? std::string_view() : key;
    return true;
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

std::vector<std::string> Layout::Required() const {
  std::vector<std::string> required;
  for (size_t field = 0; field < wanted.size(); ++field) {
    if (!IsOptional(field)) required.push_back(wanted[field]);
  }
  return required;
}

absl::StatusOr<Layout> ChooseLayout(const Options& options, const File& file) {
  Layout layout;
  HEADCOUNT_ASSIGN(layout.format, ChooseFormat(options.format, file.path));
  HEADCOUNT_ASSIGN(layout.delimiters, ChooseDelimiters(options.delimiter, layout.format));
  layout.quote_given = !options.quote.empty();
  if (layout.quote_given && options.quote != "\"" && options.quote != "none") {
    return Invalid("--quote {} is neither '\"' nor none", Quoted(options.quote));
  }
  for (Delimiter& delimiter : layout.delimiters) delimiter.quotes = options.quote != "none";
  layout.nulls = options.nulls;
  layout.has_time = !options.time_column.empty();
  layout.wanted = options.key_columns;
  if (layout.wanted.empty()) layout.wanted.emplace_back();
  for (const Dimension& dimension : options.dimensions) layout.wanted.push_back(dimension.name);
  layout.end_optional = layout.wanted.size();
  layout.first_optional = layout.end_optional - options.added_dimensions;
  if (!options.time_column.empty()) layout.wanted.push_back(options.time_column);
  if (!options.value_column.empty()) layout.wanted.push_back(options.value_column);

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

absl::Status RowParser::Describe(const Fault& fault) const {
  std::string place = fmt::format("{}, line {}", lines_.name(), lines_.first_line());
  if (lines_.last_line() > lines_.first_line())
    place += fmt::format(" to line {}", lines_.last_line());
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
