#include "input/line_reader.h"

#include <algorithm>
#include <cstring>

#include "common/status.h"

namespace headcount::input {
namespace {

using namespace std::string_view_literals;

constexpr size_t kReadBytes = size_t{256} << 10;

// Files that are often taken for text. Their first bytes serve only to word the refusal.
struct Foreign {
  std::string_view start;
  std::string_view advice;
};
constexpr std::string_view kUtf16 =
    "is UTF-16; save it as UTF-8, or pipe it through iconv -f UTF-16 -t UTF-8";
constexpr std::string_view kUtf32 =
    "is UTF-32; save it as UTF-8, or pipe it through iconv -f UTF-32 -t UTF-8";
constexpr Foreign kForeign[] = {
    {"\xff\xfe\0\0"sv, kUtf32},
    {"\0\0\xfe\xff"sv, kUtf32},
    {"\xff\xfe", kUtf16},
    {"\xfe\xff", kUtf16},
    {"PK\x03\x04", "is a zip archive or a spreadsheet; unpack it, or save it as CSV"},
    {"PAR1\x15", "is Parquet, which is read only from a file, neither piped nor compressed whole"},
    {"ORC\x0a", "is an ORC file; convert it to Parquet"},
    {"Obj\x01", "is an Avro file; convert it to Parquet or JSON Lines"},
    {"\x04\x22\x4d\x18", "is compressed with LZ4; pipe it through lz4cat"},
    {"\xfd\x37zXZ", "is compressed with xz; pipe it through xzcat"},

};

}  // namespace

bool LineReader::NextRow() {
  if (too_long_ && !PassLongLine()) return false;
  row_ = line_ = next_;
  size_t end = 0;
  const Found found = FindLine(end);
  if (found == Found::kNothing) return false;
  too_long_ = found == Found::kTooLong;
  next_ = too_long_ ? row_ + kMaxRowBytes - 1 : end;  // What is left holds the whole line end.
  first_line_ = ++last_line_;
  if (first_line_ == 1 && !ReadSignature()) return false;
  first_line_bytes_ = next_ - row_;
  return true;
}

bool LineReader::Extend() {
  size_t end = 0;
  if (FindLine(end) != Found::kLine) return false;
  line_ = next_;
  next_ = end;
  ++last_line_;
  return true;
}

void LineReader::Unwind() {
  if (last_line_ == first_line_) return;
  line_ = row_;
  next_lf_ = next_cr_ = next_ = row_ + first_line_bytes_;
  last_line_ = first_line_;
}

void LineReader::Repeat() {
  next_lf_ = next_cr_ = next_ = line_ = row_;
  last_line_ = first_line_ - 1;
}

// Finds where the line that starts at `next_` ends.
[[gnu::always_inline]] inline LineReader::Found LineReader::FindLine(size_t& end) {
  while (status_.ok()) {
    const size_t lf = Find('\n', next_lf_);
    const size_t cr = Find('\r', next_cr_);
    // A CR that comes last may yet be followed by an LF.
    const bool whole = cr < lf ? cr + 1 < filled_ : lf < filled_;
    end = !whole ? filled_ : cr + 1 < lf ? cr + 1 : lf + 1;
    if (end - row_ > kMaxRowBytes) return Found::kTooLong;
    if (whole) return Found::kLine;
    if (ended_) return end > next_ ? Found::kLine : Found::kNothing;
    Fill();
  }
  return Found::kNothing;
}

// The first `byte` from `next_` on, or `filled_`.
[[gnu::always_inline]] inline size_t LineReader::Find(char byte, size_t& from) {
  from = std::max(from, next_);
  if (from < filled_ && buffer_[from] != byte) {
    from = std::min(std::string_view(buffer_.data(), filled_).find(byte, from), filled_);
  }
  return from;
}

// Drops what lies before the row and reads more.
[[gnu::noinline]] void LineReader::Fill() {
  if (const size_t dropped = row_; dropped > 0) {
    dropped_ += dropped;
    std::memmove(buffer_.data(), buffer_.data() + dropped, filled_ - dropped);
    for (size_t* offset : {&row_, &line_, &next_, &filled_, &next_lf_, &next_cr_}) {
      *offset -= dropped;
    }
  }
  buffer_.resize(std::max(buffer_.size(), filled_ + kReadBytes + kPadding));
  const absl::StatusOr<size_t> bytes = source_->Read({buffer_.data() + filled_, kReadBytes});
  status_ = bytes.status();
  filled_ += bytes.value_or(0);
  buffer_[filled_] = ' ';
  ended_ = bytes.value_or(0) == 0;
}

[[gnu::noinline]] bool LineReader::PassLongLine() {
  while (true) {
    row_ = line_ = next_;
    size_t end = 0;
    const Found found = FindLine(end);
    if (found == Found::kNothing) return false;
    next_ = found == Found::kLine ? end : row_ + kMaxRowBytes - 1;
    if (found == Found::kLine) return true;
  }
}

[[gnu::noinline]] bool LineReader::ReadSignature() {
  for (const Foreign& foreign : kForeign) {
    if (line().starts_with(foreign.start)) {
      status_ = Invalid("{} {}", name_, foreign.advice);
      return false;
    }
  }
  if (line().starts_with(kBom)) row_ = line_ += kBom.size();
  return true;
}

}  // namespace headcount::input
