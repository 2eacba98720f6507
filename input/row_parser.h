// The rows of a format that is made of lines.
#pragma once

#include "input/line_reader.h"
#include "input/row_source.h"

namespace headcount::input {

class RowParser : public RowSource {
 public:
  RowParser(LineReader lines, const Layout& layout) : RowSource(layout), lines_(std::move(lines)) {}

  Where where() const final { return {"line", lines_.first_line(), lines_.last_line()}; }
  // The row as written.
  std::string_view text() const { return WithoutLineEnd(lines_.row()); }
  virtual std::string_view header() const { return {}; }
  const LineReader& lines() const { return lines_; }

  // Next then gives the first row of these lines, which are of the same file.
  void Seek(LineReader lines) { lines_ = std::move(lines); }
  // One that reads other lines of the file as this one would now.
  virtual std::unique_ptr<RowParser> Fork(LineReader lines) const = 0;
  // It rises when the file changes how its later lines are to be read.
  virtual int revision() const { return 0; }

 protected:
  // Sets `row_` or `status_` from the row that `lines_` has started. False if it holds no data.
  virtual bool Parse() = 0;
  virtual absl::Status ReadComment() { return absl::OkStatus(); }

  LineReader lines_;

 private:
  bool Advance() final;
};

// `file` and `layout` must outlive the parser. A table's header is read at once.
absl::StatusOr<std::unique_ptr<RowParser>> OpenParser(const File& file, const Layout& layout,
                                                      const Heartbeat& heartbeat);

absl::StatusOr<std::unique_ptr<RowParser>> MakeTableParser(LineReader lines, const Layout& layout);

}  // namespace headcount::input
