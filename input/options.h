// What to read from the input, and how.
#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "absl/status/status.h"
#include "common/columns.h"
#include "common/host.h"

namespace headcount::input {

using Rows = Columns;

// A larger file is hashed in stripes of this size. Stored fingerprints depend on it.
inline constexpr uint64_t kStripeBytes = uint64_t{32} << 20;

// The text options are the command's flags as typed; Read checks them. Empty means not given.
struct Options {
  size_t Threads() const {
    // One thread sends all their batches, and could not keep up with more.
    static const size_t cores = std::min(HostCores(), 32U);
    return threads > 0 ? threads : cores;
  }
  absl::Status CheckStop() const {
    if (stop == nullptr || !stop->load()) return absl::OkStatus();
    return absl::CancelledError("stopped before the end of the input");
  }

  std::string format;                // auto, csv, tsv, jsonl, lines, parquet or arrow.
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

  bool has_own_times = false;  // As Kafka's messages do. A row may then lack the time's field.

  // A JSON file need not have each field in some row. Progress names those that it lacks.
  bool may_lack_fields = false;
  // For one thread: no batch is delivered before the end, unless it passes the size of a message.
  bool wants_one_batch = false;

  size_t threads = 0;                    // 0: one for each core.
  size_t chunk_bytes = size_t{4} << 20;  // Of a large file that is not compressed.
  // Release 0.1.0 hashed each file whole, on one core, and servers still have those fingerprints.
  bool hashes_in_stripes = true;

  // Once true, Read delivers the whole rows it holds and returns CANCELLED.
  const std::atomic<bool>* stop = nullptr;
};

}  // namespace headcount::input
