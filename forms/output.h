// Rows of named fields, printed as a table, as JSON Lines or as CSV.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace headcount::forms {

struct Field {
  enum class Kind : uint8_t {
    kNull,
    kText,  // Any bytes.
    kCode,  // Text of our own making, such as a time or base64.
    kId,    // A number that is not an amount.
    kNumber,
    kDecimal,  // A number that JSON gives as a string, so that no reader rounds it.
    kBytes,    // A size.
    kBool,
    kEstimate,  // `text` is the count.
    kMarks,     // Words with spaces between them. In JSON each is a member that is true.
  };

  std::string_view name;
  Kind kind = Kind::kNull;
  std::string text;
  bool is_label = false;  // In JSON, labels are members of "group".
  uint64_t lower = 0;
  uint64_t upper = 0;
  bool is_exact = true;

  static Field Text(std::string_view name, std::string text) {
    return {name, Kind::kText, std::move(text)};
  }
  static Field Number(std::string_view name, uint64_t number, Kind kind = Kind::kNumber) {
    return {name, kind, std::to_string(number)};
  }
  static Field Real(std::string_view name, double number);
  static Field Bool(std::string_view name, bool value) {
    return {name, Kind::kBool, value ? "true" : "false"};
  }
};

using Row = std::vector<Field>;

// All rows have the same fields, whose names must outlive the call that takes them.
class Output {
 public:
  using Sink = std::function<absl::Status(std::string_view)>;

  // `format` is table, json or csv.
  Output(std::string format, Sink sink, bool is_terminal = false);

  bool is_table() const { return format_ == "table"; }
  bool is_json() const { return format_ == "json"; }
  // Whether a table is being read by a person, and so gets separators, bars and sparklines.
  bool is_decorated() const { return is_decorated_; }

  // In a decorated table, the row ends with a bar of this relative length.
  void Add(const Row& row, double bar = -1);
  // Gives CSV the header of such a row, even if none is added.
  void AddHeader(const Row& row);
  // One row on its own. In a table, a line for each field.
  void AddRecord(const Row& row);
  // Only a table shows these.
  void AddLine(const std::string& line);
  // As a table shows it.
  std::string Shown(const Field& field) const;
  // The error of any write.
  const absl::Status& status() const { return status_; }
  // Ends the table, and gives that.
  absl::Status Flush();

 private:
  struct TableColumn {
    std::string title;
    bool is_right = false;
    bool is_optional = false;  // Left out if all its cells are empty.
    std::vector<std::string> cells;
  };

  void AddToTable(const Row& row);
  void EndTable();
  void Write();

  const std::string format_;
  const Sink sink_;
  const bool is_decorated_;
  absl::Status status_;
  bool has_header_ = false;
  std::vector<TableColumn> columns_;
  std::vector<double> bars_;
  std::string text_;
};

// With separators between the thousands of a decimal number.
std::string Grouped(std::string number);
std::string Sparkline(const std::vector<double>& values);

}  // namespace headcount::forms
