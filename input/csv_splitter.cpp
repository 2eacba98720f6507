#include "input/csv_splitter.h"

namespace headcount::input {

CsvSplitter::Result CsvSplitter::Split(LineReader& lines) {
  size_ = 0;
  copies_.clear();
  row_ = WithoutLineEnd(lines.row());
  for (size_t at = 0; at <= row_.size(); ++at) {
    SkipPadding(at);
    if (at == row_.size() || row_[at] != '"' || !delimiter_.quotes) {
      TakePlain(at);
    } else if (const Result result = TakeQuoted(lines, at); result != Result::kRow) {
      lines.Unwind();
      return result;
    }
  }
  return Result::kRow;
}

void CsvSplitter::TakePlain(size_t& at) {
  const size_t start = at;
  size_t end = at = std::min(row_.find(delimiter_.byte, at), row_.size());
  while (end > start && IsPadding(row_[end - 1])) --end;
  Add(start, end - start, Form::kPlain);
}

CsvSplitter::Result CsvSplitter::TakeQuoted(LineReader& lines, size_t& at) {
  const size_t start = ++at;
  const size_t copy_start = copies_.size();
  size_t copied_to = start;
  while (true) {
    const size_t quote = delimiter_.escapes ? row_.find_first_of("\"\\", at) : row_.find('"', at);
    if (quote == std::string_view::npos) {
      at = row_.size();
      if (!lines.Extend()) return Result::kUnclosedQuote;
      row_ = WithoutLineEnd(lines.row());
      continue;
    }
    at = quote + 1;
    if (row_[quote] == '\\') {
      if (at == row_.size() || (row_[at] != '"' && row_[at] != '\\')) continue;
      copies_.append(row_.substr(copied_to, quote - copied_to));
      copied_to = at++;
      continue;
    }
    if (at == row_.size() || row_[at] != '"') break;
    copies_.append(row_.substr(copied_to, at - copied_to));
    copied_to = ++at;
  }
  const size_t end = at - 1;
  SkipPadding(at);
  if (at < row_.size() && row_[at] != delimiter_.byte) return Result::kTextAfterQuote;
  if (copied_to == start) {
    Add(start, end - start, Form::kQuoted);
  } else {
    copies_.append(row_.substr(copied_to, end - copied_to));
    Add(copy_start, copies_.size() - copy_start, Form::kCopied);
  }
  return Result::kRow;
}

void CsvSplitter::SkipPadding(size_t& at) const {
  while (at < row_.size() && IsPadding(row_[at])) ++at;
}

void CsvSplitter::Add(size_t start, size_t length, Form form) {
  const size_t column = size_++;
  if (column >= kMaxColumns) return;
  if (column == fields_.size()) fields_.emplace_back();
  fields_[column] = {static_cast<uint32_t>(start), static_cast<uint32_t>(length), form};
}

}  // namespace headcount::input
