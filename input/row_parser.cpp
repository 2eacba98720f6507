#include "input/row_parser.h"

#include "common/status.h"
#include "common/text.h"
#include "input/decompression.h"
#include "input/json_fields.h"

namespace headcount::input {
namespace {

class KeyLineParser final : public RowParser {
 public:
  using RowParser::RowParser;

  std::unique_ptr<RowParser> Fork(LineReader lines) const override {
    return std::make_unique<KeyLineParser>(std::move(lines), layout_);
  }

 private:
  bool Has(size_t field) const override { return field == 0; }
  bool Parse() override {
    const std::string_view key = text();
    row_.fields[0] = layout_.IsNull(key) ? std::string_view() : key;
    return true;
  }
};

class JsonLineParser final : public RowParser {
 public:
  JsonLineParser(LineReader lines, const Layout& layout, bool checks_columns)
      : RowParser(std::move(lines), layout), json_(JsonFields::Create(layout, checks_columns)) {}

  std::unique_ptr<RowParser> Fork(LineReader lines) const override {
    auto fork = std::make_unique<JsonLineParser>(std::move(lines), layout_, false);
    fork->any_object_ = any_object_;
    return fork;
  }
  // Before the first object, an array is an error and not just a bad row.
  int revision() const override { return any_object_ ? 1 : 0; }

  bool HasAllColumns() const override { return json_->HasAllColumns(); }
  absl::Status CheckColumns(std::span<const std::string> columns) const override {
    return json_->CheckColumns(lines_.name(), columns);
  }

 private:
  bool Has(size_t field) const override { return json_->Has(field); }
  bool Parse() override {
    const std::string_view line = text();
    if (!any_object_ && line[line.find_first_not_of(" \t")] == '[') {
      status_ = Describe({"",
                          "this is a JSON array, and JSON Lines has one object on each line; "
                          "convert it with jq -c '.[]'"},
                         lines_.name(), where());
    }
    any_object_ |= json_->Read(line, row_);
    return true;
  }

  const std::unique_ptr<JsonFields> json_;
  bool any_object_ = false;
};

}  // namespace

bool RowParser::Advance() {
  row_.fault.reset();
  while (status_.ok() && lines_.NextRow()) {
    if (lines_.too_long()) {
      row_.fault = {"", fmt::format("the line is longer than {}", FormatBytes(kMaxRowBytes))};
      return true;
    }
    if (IsBlank(lines_.line())) continue;
    if (layout_.IsComment(lines_.line())) {
      status_ = ReadComment();
    } else if (Parse() && status_.ok() && lines_.status().ok()) {
      return true;
    }
  }
  if (!lines_.status().ok()) status_ = lines_.status();
  return false;
}

absl::StatusOr<std::unique_ptr<RowParser>> OpenParser(const File& file, const Layout& layout,
                                                      const Heartbeat& heartbeat) {
  HEADCOUNT_ASSIGN(auto source, OpenText(file, heartbeat));
  LineReader lines(file.name, std::move(source));
  if (layout.format == Format::kJsonLines) {
    return std::make_unique<JsonLineParser>(std::move(lines), layout, true);
  }
  if (layout.format == Format::kLines) {
    return std::make_unique<KeyLineParser>(std::move(lines), layout);
  }
  return MakeTableParser(std::move(lines), layout);
}

}  // namespace headcount::input
