// One batch on its way from the network to its acknowledgement.
#pragma once

#include <memory_resource>

#include "headcount/v1/headcount.pb.h"
#include "server/catalog/counter.h"
#include "server/monitoring/metrics.h"

namespace headcount::server {

// The sender's side. None of its calls may block. Admitted comes first, and then either Answer or
// Abandon.
class IncomingBatch {
 public:
  virtual ~IncomingBatch() = default;

  virtual size_t size() const = 0;
  virtual void CopyTo(char* bytes) = 0;
  // Those two will not be called again.
  virtual void DropMessage() {}

  // The batch has left the queue, so there may be room for the sender's next.
  virtual void Admitted() = 0;
  virtual void Answer(v1::Ack ack) = 0;
  // The batch may or may not have been committed, as when the server is stopping.
  virtual void Abandon() = 0;

  const SteadyClock::time_point received = SteadyClock::now();
  // It has been admitted before, and a cluster's catalog has been read since.
  bool is_again = false;
};

// A batch that has passed every check that does not depend on the state.
struct CheckedBatch {
  // Whether its sender can send it again without its counting twice.
  bool is_repeatable() const { return producer != 0 || key.has_value(); }
  std::unique_ptr<IncomingBatch> incoming;
  std::shared_ptr<Counter> counter;
  uint64_t producer = 0;
  Positions positions;
  std::optional<BatchKey> key;
  uint64_t read_at = 0;  // The catalog's version when the check began.
  bool wants_only_checksums = false;
  Batch batch;
  std::unique_ptr<std::pmr::memory_resource> memory;  // What `batch` needs beside its buffer.
  v1::Ack ack;
};

inline void Tally(Skipped skipped, size_t rows, v1::Ack& ack) {
  ack.set_counted(rows - skipped.expired - skipped.future);
  ack.set_skipped_expired(skipped.expired);
  ack.set_skipped_future(skipped.future);
}

inline void Refuse(const absl::Status& status, v1::Ack& ack) {
  ack.clear_counted();
  ack.clear_skipped_expired();
  ack.clear_skipped_future();
  ack.clear_checksums();
  ack.set_code(static_cast<int>(status.code()));
  ack.set_message(std::string(status.message()));
  ack.set_retryable(absl::IsUnavailable(status));
  if (const auto row = RowOf(status)) ack.set_row(*row);
}

}  // namespace headcount::server
