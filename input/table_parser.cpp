// The rows of CSV and TSV.
#include <algorithm>
#include <utility>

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

class TableParser final : public RowParser {
 public:
  TableParser(LineReader lines, Header header, bool delimiter_given)
      : RowParser(std::move(lines), header.columns.size()),
        header_(std::move(header)),
        splitter_(header_.delimiter),
        may_be_padded_(!delimiter_given &&
                       HasSpaceAfterEach(header_.text, header_.delimiter.byte)) {}

  std::string_view header() const override { return header_.text; }

 private:
  absl::StatusOr<bool> Parse() override {
    const char delimiter = header_.delimiter.byte;
    if (IsBlank(lines_.line(), delimiter) || RepeatsHeader()) return false;
    if (std::exchange(may_be_padded_, false) && HasSpaceAfterEach(text(), delimiter)) {
      return Invalid(
          "{0} has a space after each delimiter, and keys and labels are never trimmed unasked. "
          "Give --delimiter '{1} ' to drop the spaces, or --delimiter '{1}' to keep them",
          lines_.name(), delimiter);
    }
    const CsvSplitter::Result result = splitter_.Split(lines_);
    if (result != CsvSplitter::Result::kRow) {
      fault_ = BadQuotes(result);
    } else if (splitter_.size() != header_.names.size()) {
      fault_ = Ragged();
    } else {
      for (size_t i = 0; i < fields_.size(); ++i) fields_[i] = splitter_.field(header_.columns[i]);
    }
    return true;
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
    return {NextColumn(),
            fmt::format("the field opens with a quote, but {}. Put the whole field in quotes and "
                        "double each quote within it",
                        result == CsvSplitter::Result::kTextAfterQuote
                            ? "goes on after the next one"
                            : fmt::format("none closes it within {}", FormatBytes(kMaxRowBytes)))};
  }

  Fault Ragged() const {
    const size_t size = splitter_.size();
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
};

}  // namespace

absl::StatusOr<std::unique_ptr<RowParser>> MakeTableParser(LineReader lines, const Layout& layout) {
  HEADCOUNT_ASSIGN(Header header, FindHeader(lines, layout.delimiters, layout.wanted));
  return std::make_unique<TableParser>(std::move(lines), std::move(header),
                                       layout.delimiters.size() == 1);
}

}  // namespace headcount::input
