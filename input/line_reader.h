// Cuts text into lines, which end with LF, CRLF or CR, and holds the lines of one row.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "common/limits.h"
#include "input/file.h"

namespace headcount::input {

// Bounds the memory that an endless line or an unclosed quote can take.
inline constexpr size_t kMaxRowBytes = kMaxMessageBytes;

// The byte-order mark, which is dropped from the start of the text.
inline constexpr std::string_view kBom = "\xef\xbb\xbf";

// Where a line starts in a text.
struct Place {
  uint64_t offset = 0;
  uint64_t line = 1;
};

class LineReader {
 public:
  // So many bytes after a row may be read. If it has no line end, the first is a space.
  static constexpr size_t kPadding = 64;

  // `name` is the file's, for messages. The source is at `start`.
  LineReader(std::string name, std::unique_ptr<ByteSource> source, Place start = {})
      : name_(std::move(name)),
        source_(std::move(source)),
        last_line_(start.line - 1),
        dropped_(start.offset) {}

  // Starts a row with the next line. False at the end of the text, or if status() is an error.
  bool NextRow();
  // Adds the next line to the row. False as above, or if the row would grow too long.
  bool Extend();
  // Takes the row back to its first line, so that the others are read again.
  void Unwind();
  // Makes NextRow start with this row's first line again.
  void Repeat();

  // The row's last line, with its line end. Views last until the next call above.
  std::string_view line() const { return {buffer_.data() + line_, next_ - line_}; }
  std::string_view row() const { return {buffer_.data() + row_, next_ - row_}; }
  // The row's first line passes kMaxRowBytes, and only its start is held.
  bool too_long() const { return too_long_; }
  Place place() const { return {dropped_ + row_, first_line_}; }  // Of the row.
  bool is_compressed() const { return source_->is_compressed(); }
  uint64_t first_line() const { return first_line_; }
  uint64_t last_line() const { return last_line_; }
  const std::string& name() const { return name_; }
  const absl::Status& status() const { return status_; }

 private:
  enum class Found : uint8_t { kLine, kTooLong, kNothing };

  Found FindLine(size_t& end);
  size_t Find(char byte, size_t& from);
  void Fill();
  bool PassLongLine();
  bool ReadSignature();

  std::string name_;
  std::unique_ptr<ByteSource> source_;
  absl::Status status_;
  bool ended_ = false;
  bool too_long_ = false;
  uint64_t first_line_ = 0;
  uint64_t last_line_;
  size_t first_line_bytes_ = 0;
  uint64_t dropped_;  // The offset of `buffer_` in the text.

  std::vector<char> buffer_;
  // Offsets in `buffer_`, in ascending order.
  size_t row_ = 0;
  size_t line_ = 0;
  size_t next_ = 0;
  size_t filled_ = 0;
  // How far the searches for each line end have come, so that no byte is searched twice.
  size_t next_lf_ = 0;
  size_t next_cr_ = 0;
};

inline std::string_view WithoutLineEnd(std::string_view line) {
  if (line.ends_with('\n')) line.remove_suffix(1);
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

// Whether `line` has nothing but white space and `filler`.
inline bool IsBlank(std::string_view line, char filler = ' ') {
  return std::ranges::all_of(line, [filler](char c) {
    return c == filler || c == ' ' || c == '\t' || c == '\r' || c == '\n';
  });
}

}  // namespace headcount::input
