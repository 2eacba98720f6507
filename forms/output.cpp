#include "forms/output.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "common/status.h"
#include "common/text.h"
#include "forms/serialize.h"

namespace headcount::forms {
namespace {

using Kind = Field::Kind;

constexpr size_t kBufferBytes = size_t{1} << 16;
constexpr int kBarWidth = 24;
constexpr size_t kSparklineWidth = 72;

// In terminal cells. fmt knows which characters take two.
size_t Width(const std::string& text) {
  if (std::ranges::all_of(text, [](char c) { return c > 0; })) return text.size();
  const size_t room = 2 * text.size();
  return room - (fmt::formatted_size("{:<{}}", text, room) - text.size());
}

std::string Bar(double share) {
  constexpr const char* kEighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const auto eighths = static_cast<int>(std::ceil(share * kBarWidth * 8));
  std::string bar;
  for (int i = 0; i < eighths / 8; ++i) bar += "█";
  return bar + kEighths[eighths % 8];
}

}  // namespace

Field Field::Real(std::string_view name, double number) {
  return {name, Kind::kNumber, fmt::format("{:.6g}", number)};
}

Output::Output(std::string format, Sink sink, bool is_terminal)
    : format_(std::move(format)),
      sink_(std::move(sink)),
      is_decorated_(is_table() && is_terminal) {}

void Output::Write() {
  if (status_.ok()) status_ = sink_(text_);
  text_.clear();
}

void Output::Add(const Row& row, double bar) {
  if (is_table()) {
    AddToTable(row);
    if (is_decorated_ && bar >= 0) bars_.push_back(bar);
    return;
  }
  if (is_json()) {
    AppendJson(row, text_);
  } else {
    AddHeader(row);
    AppendCsv(row, text_);
  }
  if (text_.size() >= kBufferBytes) Write();
}

void Output::AddHeader(const Row& row) {
  if (!std::exchange(has_header_, true) && !is_table() && !is_json()) AppendCsvHeader(row, text_);
}

void Output::AddRecord(const Row& row) {
  if (!is_table()) return Add(row);
  size_t width = 0;
  for (const Field& field : row) width = std::max(width, field.name.size());
  for (const Field& field : row) {
    if (field.kind == Kind::kNull || field.text.empty()) continue;
    AddLine(fmt::format("{:<{}}  {}", field.name, width, Shown(field)));
  }
}

void Output::AddLine(const std::string& line) {
  if (!is_table()) return;
  EndTable();
  text_ += line + "\n";
}

std::string Output::Shown(const Field& field) const {
  switch (field.kind) {
    case Kind::kNull:
      return field.is_label ? "(null)" : "-";
    case Kind::kText:
      return Printable(field.text);
    case Kind::kNumber:
    case Kind::kDecimal:
    case Kind::kEstimate:
      return is_decorated_ ? Grouped(field.text) : field.text;
    case Kind::kBytes:
      return is_decorated_ ? FormatBytes(std::stoull(field.text)) : field.text;
    case Kind::kBool:
      return field.text == "true" ? "yes" : "no";
    default:
      return field.text;
  }
}

void Output::AddToTable(const Row& row) {
  size_t next = 0;
  const auto add = [&](std::string_view title, std::string cell, bool is_optional) -> TableColumn& {
    if (next == columns_.size()) columns_.push_back({Printable(title), false, is_optional, {}});
    columns_[next].cells.push_back(std::move(cell));
    return columns_[next++];
  };
  for (const Field& field : row) {
    add(field.name, Shown(field), field.kind == Kind::kMarks).is_right |=
        field.kind >= Kind::kNumber && field.kind != Kind::kBool && field.kind != Kind::kMarks;
    if (field.kind != Kind::kEstimate) continue;
    const std::string margin = std::to_string((field.upper - field.lower + 1) / 2);
    if (is_decorated_) {
      add("", field.is_exact ? "" : "±" + Grouped(margin), true);
    } else {
      add("+/-", margin, false).is_right = true;
    }
  }
}

void Output::EndTable() {
  std::erase_if(columns_, [](const TableColumn& column) {
    return column.is_optional && std::ranges::all_of(column.cells, &std::string::empty);
  });
  if (columns_.empty()) return;
  if (const double most = bars_.empty() ? 0 : std::ranges::max(bars_); most > 0) {
    TableColumn& column = columns_.emplace_back();
    for (const double bar : bars_) column.cells.push_back(Bar(bar / most));
  }
  std::vector<size_t> widths;
  for (TableColumn& column : columns_) {
    column.cells.insert(column.cells.begin(), column.title);
    size_t& width = widths.emplace_back();
    for (const std::string& cell : column.cells) width = std::max(width, Width(cell));
  }
  for (size_t line = 0; line < columns_[0].cells.size(); ++line) {
    for (size_t c = 0; c < columns_.size(); ++c) {
      const std::string& cell = columns_[c].cells[line];
      const size_t padding = widths[c] - Width(cell);
      text_.append((c == 0                      ? 0
                    : columns_[c].title.empty() ? 1
                                                : 2) +
                       (columns_[c].is_right ? padding : 0),
                   ' ');
      text_.append(cell).append(columns_[c].is_right ? 0 : padding, ' ');
    }
    text_.erase(text_.find_last_not_of(' ') + 1).push_back('\n');
  }
  columns_.clear();
  bars_.clear();
}

absl::Status Output::Flush() {
  EndTable();
  Write();
  return status_;
}

std::string Grouped(std::string number) {
  const size_t first = number.starts_with('-') ? 1 : 0;
  size_t at = std::min(number.find_first_not_of("0123456789", first), number.size());
  for (; at > first + 3; at -= 3) number.insert(at - 3, ",");
  return number;
}

// A long series shows the greatest value of each stretch.
std::string Sparkline(const std::vector<double>& values) {
  constexpr const char* kLevels[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const double most = std::max(std::ranges::max(values), 1.0);
  const size_t width = std::min(values.size(), kSparklineWidth);
  std::string line;
  for (size_t i = 0; i < width; ++i) {
    const double* begin = values.data() + i * values.size() / width;
    const double* end = values.data() + (i + 1) * values.size() / width;
    line += kLevels[std::lround(*std::max_element(begin, end) / most * 7)];
  }
  return line;
}

}  // namespace headcount::forms
