#include "input/csv_splitter.h"

#include <emmintrin.h>

#include <bit>

namespace headcount::input {

inline void CsvSplitter::Add(size_t start, size_t length, Form form) {
  const size_t column = size_++;
  if (column >= kMaxColumns) return;
  if (column == fields_.size()) fields_.emplace_back();
  fields_[column] = {static_cast<uint32_t>(start), static_cast<uint32_t>(length), form};
}

inline bool CsvSplitter::SplitUnquoted() {
  constexpr size_t kWidth = sizeof(__m128i);
  static_assert(kWidth <= LineReader::kPadding);
  const std::string_view row = row_;
  const __m128i delimiter = _mm_set1_epi8(delimiter_.byte);
  size_t start = 0;
  for (size_t at = 0; at < row.size(); at += kWidth) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&row[at]));
    const unsigned within = (1U << std::min(row.size() - at, kWidth)) - 1;
    const auto find = [&](__m128i byte) {
      return _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, byte)) & within;
    };
    if (find(_mm_set1_epi8('"')) != 0 && delimiter_.quotes) return false;
    for (unsigned found = find(delimiter); found != 0; found &= found - 1) {
      const size_t end = at + std::countr_zero(found);
      Add(start, end - start, Form::kPlain);
      start = end + 1;
    }
  }
  Add(start, row.size() - start, Form::kPlain);
  return true;
}

CsvSplitter::Result CsvSplitter::Split(LineReader& lines) {
  size_ = 0;
  row_ = WithoutLineEnd(lines.row());
  if (!delimiter_.padded && SplitUnquoted()) return Result::kRow;
  size_ = 0;
  copies_.clear();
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
      if (size_ >= runaway_fields_ && lines.last_line() > lines.first_line()) {
        return Result::kRunaway;
      }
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

inline void CsvSplitter::SkipPadding(size_t& at) const {
  while (at < row_.size() && IsPadding(row_[at])) ++at;
}

}  // namespace headcount::input
