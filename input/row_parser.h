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
#include "input/reader.h"

namespace headcount::input {

enum class Format : uint8_t { kCsv, kTsv, kJsonLines, kLines };

// How to read one file.
struct Layout {
  Format format = Format::kCsv;
  std::vector<Delimiter> delimiters;  // Those that a table may have.
  // The key's columns, the dimensions, and then the time and the value if there are any. A file of
  // lines has one field, whose name is empty.
  std::vector<std::string> wanted;
  // The places there of those that a file may lack.
  size_t first_optional = 0;
  size_t end_optional = 0;
  std::vector<std::string> nulls;  // From --null.
  bool quote_given = false;
  bool has_time = false;

  bool IsOptional(size_t field) const { return field >= first_optional && field < end_optional; }
  std::vector<std::string> Required() const;
  bool IsGivenNull(std::string_view text) const {
    return !nulls.empty() && std::ranges::find(nulls, text) != nulls.end();
  }
  // Whether an unquoted field means missing. Databases export their null as \N.
  bool IsNull(std::string_view text) const { return text == "\\N" || IsGivenNull(text); }
};

// Also checks the options that it reads.
absl::StatusOr<Layout> ChooseLayout(const Options& options, const File& file);

// What is wrong with a row.
struct Fault {
  std::string column;  // Empty if no one column is to blame.
  std::string reason;
};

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
  // An error that names the file, the row's line and the column.
  absl::Status Describe(const Fault& fault) const;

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
