// Sends rows to one counter, so that each counts once. It keeps batches in flight over several
// connections, and sends again whatever was not acknowledged when one breaks.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "common/columns.h"
#include "common/range_set.h"

namespace headcount::client {

using Rows = Columns;

struct Event {
  // Missing, an int, or a string. A uuid key is its text or its 16 bytes, an ip key its text.
  using Item = std::variant<std::monostate, int64_t, std::string_view>;

  Item key;
  std::vector<Item> labels;
  std::optional<int64_t> time;
  std::optional<int64_t> value;
};

class Writer;

struct WriterOptions {
  // Rows are numbered from 0 as they are written. A later writer with the same id skips those that
  // were counted, and is refused if its rows are not the same. Without an id, a random one is used
  // and forgotten by Close.
  std::string id;
  // Identifies the rows, such as by a checksum. The same id with other input is refused.
  std::string input;
  // At most this many are opened as the load needs them. 0: half the cores or one for each server,
  // whichever is more, up to 8.
  size_t connections = 0;
  size_t batch_bytes = size_t{1} << 20;
  // Once true, waits end within two seconds, with CANCELLED.
  const std::atomic<bool>* stop = nullptr;
  // Told the seconds from sending each batch to its acknowledgement, on the writer's own threads.
  std::function<void(double)> on_ack;
  // Whether the server keeps checksums of the rows, by which a later writer's are compared. There
  // is no need if `input` covers them all. By default, it does if there is an id.
  std::optional<bool> checksums;
  // The id is opened even if it has other input, which Writer::input then gives.
  bool any_input = false;
  // The id is made up for one run, so the server forgets it after 7 idle days.
  bool is_temporary = false;
  // Sends over that writer's connections, with its `connections`, `stop` and `on_ack`. An error in
  // sending then ends both. Each may have a thread of its own, and outlive the other.
  const Writer* beside = nullptr;
};

struct Report {
  uint64_t counted = 0;
  uint64_t already_counted = 0;
  uint64_t skipped_expired = 0;
  uint64_t skipped_future = 0;
  // The counter's added dimensions that some rows came without, and so have the null label in.
  std::set<std::string> absent_dimensions;
};

// For one thread at a time. After a batch is refused, every call gives that error; the report then
// says what was counted. Destroying a writer gives up the rows that have not been flushed.
class Writer {
 public:
  virtual ~Writer() = default;

  // Waits only while too much is unacknowledged.
  virtual absl::Status Write(const Rows& rows) = 0;
  // For a source with numbers of its own, such as Kafka's offsets. The rows are all that it has
  // within `range`, and `positions` gives each one's, ascending. It needs `checksums` off.
  virtual absl::Status WriteAt(const Rows& rows, std::span<const uint64_t> positions,
                               Positions range) = 0;
  // Held until a batch is full, or until Write, Flush or Close.
  virtual absl::Status Add(const Event& event) = 0;
  // Waits until every row is visible to queries and on disk.
  virtual absl::Status Flush() = 0;
  virtual absl::Status Close() = 0;
  // Makes the server forget the id and its positions. A later writer with it starts anew.
  virtual absl::Status Forget() = 0;

  // Whether an earlier writer with this id had sent rows beyond those written here.
  virtual bool is_behind() const = 0;
  virtual const std::string& id() const = 0;
  virtual const std::string& input() const = 0;
  // The positions that are known to be counted, by this writer or others.
  virtual RangeSet applied() const = 0;
  virtual Report report() const = 0;
};

}  // namespace headcount::client
