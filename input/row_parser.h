// Takes the text of the wanted fields out of each row of a file, whatever its format.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "input/byte_source.h"
#include "input/csv_splitter.h"
#include "input/line_reader.h"
#include "input/mapping.h"

namespace headcount::input {

enum class Format : uint8_t { kCsv, kTsv, kJsonLines, kLines };

// How to read one file.
struct Layout : Mapping {
  Format format = Format::kCsv;
  std::vector<Delimiter> delimiters;  // Those that a table may have.
  std::vector<std::string> columns;   // From --columns.
  std::string comment;
  std::vector<std::string> nulls;  // From --null.
  bool quote_given = false;
  bool IsComment(std::string_view line) const {
    return !comment.empty() && line.starts_with(comment);
  }
  bool IsGivenNull(std::string_view text) const {
    return !nulls.empty() && std::ranges::find(nulls, text) != nulls.end();
  }
  // Whether an unquoted field means missing. Databases export their null as \N.
  bool IsNull(std::string_view text) const { return text == "\\N" || IsGivenNull(text); }
};

// Also checks the options that it reads.
absl::StatusOr<Layout> ChooseLayout(const Options& options, const Mapping& mapping,
                                    const File& file);

// What is wrong with a row.
struct Fault {
  std::string column;  // Empty if no one column is to blame.
  std::string reason;
  bool has_other_fields = false;  // They were read all the same.
};

// An error that names the file, the row's lines and the column.
absl::Status Describe(const Fault& fault, std::string_view file, uint64_t first_line,
                      uint64_t last_line);

class RowParser {
 public:
  RowParser(LineReader lines, size_t fields) : lines_(std::move(lines)), fields_(fields) {}
  RowParser(const RowParser&) = delete;
  RowParser& operator=(const RowParser&) = delete;
  virtual ~RowParser() = default;

  // Moves to the next data row, good or bad. False at the end; an error if the file as a whole
  // cannot be read.
  absl::StatusOr<bool> Next();

  // In the order of Layout::wanted; empty means missing. Valid until Next, and only without a
  // fault.
  std::span<const std::string_view> fields() const { return fields_; }
  const std::optional<Fault>& fault() const { return fault_; }
  // The row as written.
  std::string_view text() const { return WithoutLineEnd(lines_.row()); }
  absl::Status Describe(const Fault& fault) const {
    return input::Describe(fault, lines_.name(), lines_.first_line(), lines_.last_line());
  }
  const LineReader& lines() const { return lines_; }

  // Next then gives the first row of these lines, which are of the same file.
  void Seek(LineReader lines) { lines_ = std::move(lines); }
  // One that reads other lines of the file as this one would now.
  virtual std::unique_ptr<RowParser> Fork(LineReader lines) const = 0;
  // It rises when the file changes how its later lines are to be read.
  virtual int revision() const { return 0; }

  virtual std::string_view header() const { return {}; }
  // Without a header, only the rows can show that a column exists. False until each required one
  // has been seen.
  virtual bool HasAllColumns() const { return true; }
  // Whether the header, or some row so far, has this one of Layout::wanted.
  virtual bool Has(size_t field) const = 0;
  // An error if there were good rows, and one of these wanted columns was in none of them.
  virtual absl::Status CheckColumns(std::span<const std::string> /*columns*/) const {
    return absl::OkStatus();
  }

 protected:
  // Sets `fields_` or `fault_` from the row that `lines_` has started. False if it holds no data.
  virtual absl::StatusOr<bool> Parse() = 0;

  LineReader lines_;
  std::vector<std::string_view> fields_;
  std::optional<Fault> fault_;
};

// `file` and `layout` must outlive the parser. A table's header is read at once.
absl::StatusOr<std::unique_ptr<RowParser>> OpenParser(const File& file, const Layout& layout,
                                                      const Heartbeat& heartbeat);

absl::StatusOr<std::unique_ptr<RowParser>> MakeTableParser(LineReader lines, const Layout& layout);
std::unique_ptr<RowParser> MakeJsonParser(LineReader lines, const Layout& layout);

}  // namespace headcount::input
