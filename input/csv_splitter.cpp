#include "input/csv_splitter.h"

#include <emmintrin.h>

#include <bit>

namespace headcount::input {
namespace {

constexpr uint32_t kWidth = 64;
static_assert(kWidth <= LineReader::kPadding);

// Most rows fit in one, and then each has as many turns of every loop as the one before.
class Block {
 public:
  explicit Block(const char* bytes) : quarters_(reinterpret_cast<const __m128i*>(bytes)) {}

  // A bit for each place that holds it.
  uint64_t Find(char byte) const {
    uint64_t places = 0;
    for (uint32_t i = 0; i < kWidth / sizeof(__m128i); ++i) {
      const __m128i equal = _mm_cmpeq_epi8(_mm_loadu_si128(quarters_ + i), _mm_set1_epi8(byte));
      places |= static_cast<uint64_t>(_mm_movemask_epi8(equal)) << i * sizeof(__m128i);
    }
    return places;
  }

 private:
  const __m128i* quarters_;
};

}  // namespace

inline void CsvSplitter::Add(size_t start, size_t length, Form form) {
  const size_t column = size_++;
  if (column >= kMaxColumns) return;
  if (column == fields_.size()) fields_.emplace_back();
  fields_[column] = {static_cast<uint32_t>(start), static_cast<uint32_t>(length), form};
}

inline bool CsvSplitter::SplitUnquoted() {
  const std::string_view row = row_;
  size_t size = 0;
  uint32_t start = 0;
  for (uint32_t at = 0; at <= row.size(); at += kWidth) {
    const bool is_last = row.size() - at < kWidth;
    const uint64_t row_end = is_last ? uint64_t{1} << (row.size() - at) : 0;
    const Block block(row.data() + at);
    if ((block.Find('"') & (row_end - 1)) != 0 && delimiter_.quotes) return false;
    if (size + kWidth > fields_.size()) {
      if (size + kWidth > kMaxColumns) return false;
      fields_.resize(size + kWidth);
    }
    Field* const fields = fields_.data();
    uint64_t ends = (block.Find(delimiter_.byte) & (row_end - 1)) | row_end;
    for (; ends != 0; ends &= ends - 1) {
      const uint32_t end = at + std::countr_zero(ends);
      fields[size++] = {start, end - start, Form::kPlain};
      start = end + 1;
    }
  }
  size_ = size;
  return true;
}

CsvSplitter::Result CsvSplitter::Split(LineReader& lines) {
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
