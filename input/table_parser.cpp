// The rows of CSV and TSV.
#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "common/text.h"
#include "input/header.h"
#include "input/row_parser.h"

namespace headcount::input {
namespace {

// Whether `row` is written like "a, b, c".
bool HasSpaceAfterEach(std::string_view row, char delimiter) {
  size_t at = row.find(delimiter);
  if (at == std::string_view::npos) return false;
  for (; at != std::string_view::npos; at = row.find(delimiter, at + 1)) {
    if (at + 1 < row.size() && row[at + 1] != ' ') return false;
  }
  return true;
}

// A writer that never quotes may start a field with a quote and end one in a later row with
// another, which is also valid CSV for one row. The status is not INVALID_ARGUMENT, as no skipping
// helps.
absl::Status CheckSwallowedRows(const LineReader& lines, const Header& header,
                                const Layout& layout) {
  if (layout.quote_given) return absl::OkStatus();
  const char delimiter = header.delimiter.byte;
  for (const std::string_view line : absl::StrSplit(lines.row(), absl::ByAnyChar("\r\n"))) {
    const size_t fields = static_cast<size_t>(std::ranges::count(line, delimiter)) + 1;
    if (fields != header.names.size() && !IsBlank(line, delimiter)) return absl::OkStatus();
  }
  return Error(absl::StatusCode::kFailedPrecondition,
               "{}, line {} to line {}: quotes join these lines, but each looks like a whole row. "
               "Give --quote none if quotes are ordinary text in this file, or --quote '\"' if "
               "they enclose a field",
               lines.name(), lines.first_line(), lines.last_line());
}

// Rules out most rows by their first field, for less than SaysTotal costs.
bool MaySayTotal(std::string_view field) {
  return field.empty() || field[0] == 'T' || field[0] == 't' || field[0] == 'G' || field[0] == 'g';
}

bool SaysTotal(std::string_view field) {
  field = field.substr(0, field.find_last_not_of(": ") + 1);
  return absl::EqualsIgnoreCase(field, "total") || absl::EqualsIgnoreCase(field, "totals") ||
         absl::EqualsIgnoreCase(field, "grand total");
}

class TableParser final : public RowParser {
 public:
  TableParser(LineReader lines, Header header, const Layout& layout)
      : RowParser(std::move(lines), layout),
        header_(std::move(header)),
        splitter_(header_.delimiter, header_.names.size()),
        may_be_padded_(layout.delimiters.size() > 1 && header_.delimiter.byte != ' ' &&
                       HasSpaceAfterEach(header_.text, header_.delimiter.byte)) {}

  std::string_view header() const override { return header_.text; }

  std::unique_ptr<RowParser> Fork(LineReader lines) const override {
    auto fork = std::make_unique<TableParser>(std::move(lines), header_, layout_);
    fork->may_be_padded_ = may_be_padded_;
    fork->revision_ = revision_;
    return fork;
  }
  int revision() const override { return revision_; }

 private:
  bool Has(size_t field) const override {
    return field < header_.columns.size() && header_.columns[field] != kNoColumn;
  }

  // A log names its columns again when its writer restarts, and they may have changed.
  absl::Status ReadComment() override {
    std::vector<std::string> names = NamesInComment(text(), layout_.comment);
    if (!header_.is_of_log || names.empty() || names == header_.names) return absl::OkStatus();
    ++revision_;
    splitter_ = CsvSplitter(header_.delimiter, names.size());
    return Rename(header_, std::move(names), lines_, layout_);
  }

  bool Parse() override {
    const char delimiter = header_.delimiter.byte;
    if (IsBlank(lines_.line(), delimiter) || RepeatsHeader()) return false;
    if (std::exchange(may_be_padded_, false) && HasSpaceAfterEach(text(), delimiter)) {
      status_ = Invalid(
          "{0} has a space after each delimiter, and keys and labels are never trimmed unasked. "
          "Give --delimiter '{1} ' to drop the spaces, or --delimiter '{1}' to keep them",
          lines_.name(), delimiter);
    }
    const CsvSplitter::Result result = splitter_.Split(lines_);
    if (lines_.last_line() > lines_.first_line()) {
      status_.Update(CheckSwallowedRows(lines_, header_, layout_));
    }
    if (result != CsvSplitter::Result::kRow) {
      row_.fault = BadQuotes(result);
    } else if (splitter_.size() != header_.names.size()) {
      row_.fault = Ragged();
    } else if (layout_.time.empty() && MaySayTotal(splitter_.field(0)) && LooksLikeTotals() &&
               IsLastRow()) {
      row_.fault = {"",
                    fmt::format("{} looks like a row of totals, which is no event; remove it, or "
                                "move it up if it is one",
                                Quoted(text()))};
    } else {
      for (size_t i = 0; i < row_.fields.size(); ++i) row_.fields[i] = Field(header_.columns[i]);
    }
    return true;
  }

  std::string_view Field(size_t column) const {
    if (column == kNoColumn) return {};
    const std::string_view field = splitter_.field(column);
    const bool is_null =
        layout_.IsNull(field) || (header_.is_of_log && (field == "-" || field == "(empty)"));
    return is_null && !splitter_.is_quoted(column) ? std::string_view() : field;
  }

  // Such as "Total,,1520". Where a time is needed, its lack gives such a row away.
  bool LooksLikeTotals() const {
    const size_t size = std::min(splitter_.size(), CsvSplitter::kMaxColumns);
    size_t column = 0;
    while (column + 1 < size && splitter_.field(column).empty()) ++column;
    if (size == 1 || !SaysTotal(splitter_.field(column))) return false;
    while (++column < size) {
      if (std::ranges::any_of(splitter_.field(column), absl::ascii_isalpha)) return false;
    }
    return true;
  }

  bool IsLastRow() {
    bool is_last = true;
    while (is_last && lines_.Extend()) is_last = IsBlank(lines_.line(), header_.delimiter.byte);
    lines_.Unwind();
    splitter_.Split(lines_);  // Reading on may have moved the row.
    return is_last;
  }

  // Files that were joined repeat their header. In a lone column, that could as well be a key.
  bool RepeatsHeader() const {
    std::string_view row = text();
    if (row.starts_with(kBom)) row.remove_prefix(kBom.size());
    return row == header_.text && header_.names.size() > 1;
  }

  // The first column that the row did not complete.
  std::string NextColumn() const {
    return splitter_.size() < header_.names.size() ? header_.names[splitter_.size()] : "";
  }

  Fault BadQuotes(CsvSplitter::Result result) const {
    if (!header_.delimiter.escapes && text().contains("\\\"")) {
      return {NextColumn(), R"(the row has \" within quotes, as Spark writes; give --escape '\')"};
    }
    if (result == CsvSplitter::Result::kRunaway) {
      return {"",
              "quotes join this line to the next ones, which gives far too many fields; give "
              "--quote none if quotes are ordinary text"};
    }
    return {
        NextColumn(),
        fmt::format("the field opens with a quote, but {}. Put the whole field in quotes and "
                    "double each quote within it, or give --quote none if quotes are ordinary text",
                    result == CsvSplitter::Result::kTextAfterQuote
                        ? "goes on after the next one"
                        : fmt::format("none closes it within {}", FormatBytes(kMaxRowBytes)))};
  }

  Fault Ragged() const {
    const size_t size = splitter_.size();
    if (text().starts_with('#')) {
      return {"", fmt::format("{} looks like a comment; give --comment '#'", Quoted(text()))};
    }
    return {NextColumn(),
            fmt::format("the row has {} field{} and the header has {}: {}. {}", size,
                        size == 1 ? "" : "s", header_.names.size(), Quoted(text()),
                        size < header_.names.size()
                            ? "An empty field still needs its delimiter"
                            : "A field that holds the delimiter needs quotes around it")};
  }

  Header header_;
  CsvSplitter splitter_;
  bool may_be_padded_;  // Until the first row settles it.
  int revision_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RowParser>> MakeTableParser(LineReader lines, const Layout& layout) {
  HEADCOUNT_ASSIGN(Header header, FindHeader(lines, layout));
  if (!header.names.empty() && lines.last_line() > lines.first_line()) {
    HEADCOUNT_TRY(CheckSwallowedRows(lines, header, layout));
  }
  return std::make_unique<TableParser>(std::move(lines), std::move(header), layout);
}

}  // namespace headcount::input
