// A counter, with its settings and producers.
#pragma once

#include <atomic>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "common/checksums.h"
#include "engine/engine.h"
#include "engine/segment/compaction.h"
#include "server/catalog/batch_keys.h"
#include "server/catalog/bypass.h"
#include "server/limits.h"

namespace headcount::internal {
class StoredCounter;
}

namespace headcount::server {

struct Producer {
  std::string name;
  std::string input;
  RangeSet applied;
  int64_t last_used = 0;
  bool is_temporary = false;
  bool has_checksums = true;  // Of every applied position.
  Checksums checksums;
  Skipped skipped;
};

// What a client holds of a producer, as these 32 bytes.
struct Handle {
  uint64_t store;
  uint64_t incarnation;
  uint64_t producer;
  int64_t issued;

  static absl::StatusOr<Handle> Parse(std::string_view bytes) {
    const auto handle =
        bytes.size() == sizeof(Handle) ? Column::Load<Handle>(bytes.data(), 0) : Handle{};
    if (handle.store != 0 && handle.producer != 0) return handle;
    return absl::InvalidArgumentError("producer: this is not a handle from OpenProducer");
  }
  std::string Bytes() const { return {Column::Bytes(this), sizeof(Handle)}; }
};

// The start of the oldest window that a retention keeps at this time.
inline int64_t RetainedFrom(const Windows& windows, int64_t retain, int64_t now) {
  return retain == 0 ? Span().start : windows.Around(now - retain).start;
}

struct Counter {
  const std::string name;
  const uint64_t incarnation;
  const std::shared_ptr<Table> table;

  // As its last record gave them. The next five are copies of some.
  std::atomic<std::shared_ptr<const internal::StoredCounter>> settings;
  std::atomic<int64_t> retain_seconds = 0;
  std::atomic<bool> has_rollups = false;
  // Earlier windows are removed, and take no more rows. It only advances.
  std::atomic<int64_t> watermark = Span().start;
  std::atomic<uint64_t> memory_limit = 0;
  std::atomic<uint64_t> disk_limit = 0;
  std::atomic<uint64_t> producer_count = 0;
  std::atomic<int64_t> first_minute_of_keys = INT64_MAX;
  // When a batch last changed its cells, by the monotonic clock, and how often that has happened.
  std::atomic<Clock::Duration> last_written{};
  std::atomic<uint64_t> writes = 0;
  // Whether cells have been deleted or have expired since its hot table was last cleared of them.
  std::atomic<bool> has_removals = false;

  // These need the catalog's order.
  bool is_dropped = false;
  absl::flat_hash_map<uint64_t, Producer> producers;
  absl::btree_map<std::string, uint64_t> producer_ids;
  BatchKeys batch_keys;

  Bypass bypass;  // The applier's own.

  const Schema& schema() const { return table->schema(); }

  int64_t partition_seconds() const { return PartitionSeconds(schema(), retain_seconds); }

  // Whether it has a retention or roll-ups.
  bool Ages() const { return retain_seconds != 0 || has_rollups; }

  // Queries see the windows from here on, none of which has lost anything.
  int64_t VisibleFrom(int64_t now) const {
    return std::max(RetainedFrom(*table->windows(), retain_seconds, now), watermark.load());
  }
  // How long the watermark and the roll-ups trail the clock.
  std::chrono::seconds SettlingTime() const {
    if (retain_seconds == 0) return kSettlingTime;
    return std::min(kSettlingTime, std::chrono::seconds(retain_seconds / 10));
  }
  // Whether more is out of sight than the retention explains, as when the clock is or was wrong.
  bool IsCutShort(int64_t now) const {
    if (retain_seconds == 0 || watermark == Span().start) return false;
    const std::shared_ptr<const Windows> windows = table->windows();
    const int64_t slack = 2 * SettlingTime().count() + windows->seconds() + 60;
    return RetainedFrom(*windows, retain_seconds, now) < watermark ||
           RetainedFrom(*windows, retain_seconds, now - slack) > watermark;
  }
};

}  // namespace headcount::server
