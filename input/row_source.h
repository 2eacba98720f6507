// The wanted fields of each row of a file, whatever its format.
#pragma once

#include <optional>

#include "input/layout.h"

namespace headcount::input {

// What is wrong with a row.
struct Fault {
  std::string column;  // Empty if no one column is to blame.
  std::string reason;
  bool has_other_fields = false;  // They were read all the same.
};

struct Row {
  // A field is text unless its bit is set in `natives`. It then has the bytes of an int64_t, which
  // for a time counts milliseconds, or the 16 bytes of a key.
  static constexpr size_t kMostNatives = 64;
  bool IsNative(size_t field) const { return field < kMostNatives && (natives >> field & 1) != 0; }

  // In the order of Mapping::wanted; empty means missing. They hold only without a fault.
  std::vector<std::string_view> fields;
  uint64_t natives = 0;
  std::optional<Fault> fault;
};

// Where a row is in its file.
struct Where {
  std::string_view unit;  // Such as "line".
  uint64_t first;
  uint64_t last;
};

// An error that names the file, the row and the column.
absl::Status Describe(const Fault& fault, std::string_view file, Where where);

class RowSource {
 public:
  // `layout` must outlive the source.
  explicit RowSource(const Layout& layout) : layout_(layout) {
    row_.fields.resize(layout.wanted.size());
  }
  RowSource(const RowSource&) = delete;
  RowSource& operator=(const RowSource&) = delete;
  virtual ~RowSource() = default;

  // Moves to the next data row, good or bad. False at the end, or if status() is an error.
  bool Next() {
    const bool has_row = Advance();
    for (const auto& [field, text] : layout_.given) row_.fields[field] = text;
    return has_row;
  }
  // An error once the file as a whole cannot be read.
  const absl::Status& status() const { return status_; }
  const Row& row() const { return row_; }  // Valid until Next.
  virtual Where where() const = 0;

  // Whether the header, the path or some row so far has each of Layout::wanted.
  std::vector<bool> Seen() const;
  // Without a header, only the rows can show that a column exists. False until each required one
  // has been seen.
  virtual bool HasAllColumns() const { return true; }
  // An error if there were good rows, and one of these wanted columns was in none of them.
  virtual absl::Status CheckColumns(std::span<const std::string> /*columns*/) const {
    return absl::OkStatus();
  }

 protected:
  virtual bool Advance() = 0;
  virtual bool Has(size_t field) const = 0;

  const Layout& layout_;
  Row row_;
  absl::Status status_;
};

}  // namespace headcount::input
