// Reads CSV, TSV, JSON Lines or one key per line into batches of columns, in constant memory.
// docs/files.md says what is accepted.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "common/column.h"

namespace headcount::input {

// The text options are the command's flags as typed; Read checks them. Empty means not given.
struct Options {
  std::vector<std::string> files;    // "-" is standard input.
  std::string format;                // auto, csv, tsv, jsonl or lines.
  std::string delimiter;             // One character, or "tab".
  std::string quote;                 // A double quote, or "none".
  std::vector<std::string> nulls;    // Texts that mean missing, besides \N.
  std::string escape;                // A backslash, if that escapes quotes.
  std::string comment;               // What comment lines start with.
  std::vector<std::string> columns;  // The names of the columns of a table with no header.
  std::vector<std::string> key_columns;
  std::string key_else;                // For rows with no key.
  std::vector<std::string> labels;     // DIM=FIELD.
  std::vector<std::string> constants;  // DIM=TEXT.
  std::vector<std::string> only;       // FIELD=TEXT.
  std::string time_column;             // Or a date's and a time's, with a comma between them.
  std::string value_column;
  std::string time_zone;    // An IANA name, for times that carry no offset.
  std::string time_unit;    // s, ms, us or ns.
  std::string time_format;  // As for strptime.
  bool round = false;
  bool decimal_comma = false;
  bool skip_bad_rows = false;
  uint64_t skip_rows = 0;  // Data rows to pass over, counted through all the files.

  // The counter's shape.
  KeyType key_type = KeyType::kString;
  std::vector<Dimension> dimensions;
  size_t added_dimensions = 0;  // So many of the last may be absent, and then are missing.
  int value_decimals = 0;

  // A large file that is not compressed is read in chunks, so many at once. 0: one for each core.
  size_t threads = 0;
  size_t chunk_bytes = size_t{4} << 20;

  // Once true, Read delivers the whole rows it holds and returns CANCELLED.
  const std::atomic<bool>* stop = nullptr;
};

// About 1 MiB of good rows, never none. The views are valid during the callback.
struct Rows {
  Column keys;
  std::vector<Column> labels;  // In the order of Options::dimensions.
  Column times;                // Epoch milliseconds, floored. Absent without a time column.
  Column values;               // In the counter's decimals. Absent without a value column.

  // Identifies the input and the options that give its rows their meaning; at most 256 bytes, and
  // the same in every batch. Two reads with equal fingerprints deliver the same good rows in the
  // same order, though not in the same batches. A pipe is known only by its header and first row.
  std::string_view fingerprint;
};

struct Progress {
  // Data rows that are dealt with: passed over by skip_rows, filtered out, skipped as bad, or in a
  // batch that on_rows accepted. After a bad row, this is the skip_rows that starts again at that
  // row.
  uint64_t rows_passed = 0;
  uint64_t rows_skipped = 0;            // Bad rows.
  uint64_t rows_filtered = 0;           // Left out by `only`.
  uint64_t bytes_read = 0;              // As stored, so before gunzipping.
  std::optional<uint64_t> bytes_total;  // Unknown if any file is a pipe.
  std::set<std::string> absent;         // The added dimensions that some file's rows did not have.
};

// An error ends the read, which returns it as it is.
using RowsCallback = std::function<absl::Status(const Rows&)>;
// Told of each row that skip_bad_rows skips, with a message that names file, line and column.
using BadRowCallback = std::function<void(const absl::Status&)>;

// Delivers the rows in file order, on the calling thread. A row from a slow pipe waits less than
// half a second. Missing files, and missing columns of regular files, are reported before any row.
// A bad row gives INVALID_ARGUMENT, after the good rows before it have been delivered.
// `progress` is current during the callbacks and after the return.
absl::Status Read(const Options& options, const RowsCallback& on_rows,
                  const BadRowCallback& on_bad_row, Progress& progress);

}  // namespace headcount::input
