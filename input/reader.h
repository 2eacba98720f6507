// Reads files into batches of columns, in bounded memory. docs/files.md says what is accepted.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "common/columns.h"
#include "input/file.h"
#include "input/options.h"

namespace headcount::input {

struct Progress {
  // Data rows that are dealt with: passed over by skip_rows, filtered out, skipped as bad, or in a
  // batch that `on_rows` accepted. After a bad row, this is the skip_rows that starts again at that
  // row.
  uint64_t rows_passed = 0;
  uint64_t rows_skipped = 0;            // Bad rows.
  uint64_t rows_filtered = 0;           // Left out by `only`.
  uint64_t bytes_read = 0;              // As stored, so before decompression.
  std::optional<uint64_t> bytes_total;  // Unknown if any file is a pipe.
  std::set<std::string> absent;         // The added dimensions that some file's rows did not have.
  std::set<std::string> absent_fields;  // The same for the others, with Options::may_lack_fields.
};

// An error from one ends the read, which returns it as it is.
struct Callbacks {
  // Optional, and before any row. The fingerprint identifies the input and the options that give
  // its rows their meaning. Two reads with equal ones deliver the same good rows in the same order,
  // though not in the same batches. A pipe is known only by its header and first row.
  std::function<absl::Status(const std::string& fingerprint)> on_fingerprint;
  // Never with no rows.
  std::function<absl::Status(const Rows&)> on_rows;
  // Told of the rows that skip_bad_rows skips, with a message that names file, line and column.
  std::function<void(const absl::Status&)> on_bad_row;
};

// Delivers the rows in file order, on the calling thread. A row from a slow pipe waits less than
// half a second. Missing columns of regular files are reported before any row.
// A bad row gives INVALID_ARGUMENT, after the good rows before it have been delivered.
// `progress` is current during the callbacks and after the return.
absl::Status Read(std::span<const File> files, const Options& options, const Callbacks& callbacks,
                  Progress& progress);

}  // namespace headcount::input
