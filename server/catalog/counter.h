// A counter, with its settings and producers.
#pragma once

#include <atomic>

#include "absl/container/flat_hash_map.h"
#include "common/range_set.h"
#include "engine/engine.h"

namespace headcount::server {

struct Producer {
  std::string name;
  std::string input;
  RangeSet applied;
  int64_t last_used = 0;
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

struct Counter {
  const std::string name;
  const uint64_t incarnation;
  const std::shared_ptr<Table> table;

  std::atomic<int64_t> retain_seconds = 0;
  std::atomic<int64_t> expired_before = Span().start;  // By an earlier retention.
  std::atomic<uint64_t> memory_limit = 0;
  std::atomic<uint64_t> producer_count = 0;

  // These need the catalog's order.
  bool is_dropped = false;
  int64_t swept_before = Span().start;
  absl::flat_hash_map<uint64_t, Producer> producers;
  absl::flat_hash_map<std::string, uint64_t> producer_ids;

  const Schema& schema() const { return table->schema(); }

  // The start of the oldest window that is kept.
  int64_t RetainedFrom(int64_t now) const {
    const int64_t retain = retain_seconds;
    const int64_t window = schema().window_seconds;
    return retain == 0 ? Span().start : FloorDivide(now - retain, window) * window;
  }
  // No window from here on has ever been expired.
  int64_t WholeFrom(int64_t now) const {
    return std::max(RetainedFrom(now), expired_before.load());
  }
};

}  // namespace headcount::server
