// Splits one row of CSV into fields, quoted as in RFC 4180. A quote inside an unquoted field, as in
// 5" disk, means itself. A splitter keeps nothing from one row to the next, so any number of them
// can work on parts of a file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "input/line_reader.h"

namespace headcount::input {

struct Delimiter {
  char byte = ',';
  bool padded = false;   // Spaces around a field belong to the delimiter.
  bool quotes = true;    // A field can be quoted. Otherwise every delimiter and line end counts.
  bool escapes = false;  // Within quotes, \" is a quote and \\ a backslash.
};

class CsvSplitter {
 public:
  enum class Result : uint8_t { kRow, kTextAfterQuote, kUnclosedQuote, kRunaway };

  // Fields past this many are counted, but cannot be read.
  static constexpr size_t kMaxColumns = size_t{1} << 16;

  // A row that quotes carry over line after line, well past so many columns, is a runaway. Each of
  // its lines might start another, and following them all would take quadratic time.
  explicit CsvSplitter(Delimiter delimiter, size_t columns = kMaxColumns)
      : delimiter_(delimiter), runaway_fields_(columns + kSpareFields) {}

  // Splits the row that `lines` has started, which must not be blank, and extends it while a quote
  // is open. If the quotes are wrong, the row is taken to be its first line alone.
  Result Split(LineReader& lines);

  // After an error, the number of fields before the faulty one.
  size_t size() const { return size_; }
  // Valid until the next Split, or until the lines move on.
  std::string_view field(size_t column) const {
    const Field& field = fields_[column];
    return {(field.form == Form::kCopied ? copies_.data() : row_.data()) + field.start,
            field.length};
  }
  bool is_quoted(size_t column) const { return fields_[column].form != Form::kPlain; }

 private:
  static constexpr size_t kSpareFields = 16;

  // A field is in the row, or copied to `copies_` if doubled quotes or escapes had to be undone.
  enum class Form : uint8_t { kPlain, kQuoted, kCopied };
  struct Field {
    uint32_t start = 0;
    uint32_t length = 0;
    Form form = Form::kPlain;
  };

  // The usual row, 64 bytes at a time. False if it has a quote, or nearly kMaxColumns fields.
  bool SplitUnquoted();
  // Each leaves `at` on the delimiter after the field, or at the end of the row.
  void TakePlain(size_t& at);
  Result TakeQuoted(LineReader& lines, size_t& at);
  bool IsPadding(char c) const {
    return delimiter_.padded && (c == ' ' || c == '\t') && c != delimiter_.byte;
  }
  void SkipPadding(size_t& at) const;
  void Add(size_t start, size_t length, Form form);

  Delimiter delimiter_;
  size_t runaway_fields_;
  std::string_view row_;  // Without its last line end.
  std::vector<Field> fields_;
  std::string copies_;
  size_t size_ = 0;
};

}  // namespace headcount::input
