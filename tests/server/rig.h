// A store with its ingest pipeline and no network, so that sanitizers see every thread.
#pragma once

#include <gtest/gtest.h>

#include "server/catalog/changes.h"
#include "server/catalog/expiry.h"
#include "server/catalog/producers.h"
#include "server/ingest/pipeline.h"
#include "tests/manual_clock.h"
#include "tests/rounds.h"
#include "tests/server/fake_disk.h"

namespace headcount::server {

template <typename T>
T Checked(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

// A batch whose ack is a future. None means that it was abandoned.
class Promised : public IncomingBatch {
 public:
  explicit Promised(std::string bytes) : bytes_(std::move(bytes)) {}

  size_t size() const override { return bytes_.size(); }
  void CopyTo(char* bytes) override { bytes_.copy(bytes, bytes_.size()); }
  void Admitted() override {}
  void Answer(v1::Ack given) override { ack.set_value(std::move(given)); }
  void Abandon() override { ack.set_value(std::nullopt); }

  std::promise<std::optional<v1::Ack>> ack;

 private:
  std::string bytes_;
};

// 2027-01-05T00:00:00Z, the day after the stores of format 1 were written.
inline constexpr int64_t kToday = 1'799'107'200;

class Rig {
 public:
  // Throws if the store is refused. With no disk it runs in memory.
  explicit Rig(const std::shared_ptr<FakeDisk>& disk, Backend backend = Backend::kCpu,
               int64_t now = kToday, uint64_t memory_limit = 128 << 20);
  ~Rig();

  Catalog& catalog() { return *catalog_; }
  Flusher& flusher() { return flusher_; }
  Compactor& compactor() { return compactor_; }
  ManualClock& clock() { return clock_; }
  // Lets time pass, and the store do what it then would by itself.
  void Wait(std::chrono::seconds time);

  // Flushes, compacts and removes files, as far as that is due.
  void Maintain();
  absl::Status Compact(const std::string& counter);

  // A Change in Protobuf's text form. Returns once it is on disk.
  absl::Status Change(const std::string& text);
  v1::Producer Open(const std::string& counter, const std::string& name, bool is_temporary = false);
  // No ack means that the batch was abandoned.
  std::future<std::optional<v1::Ack>> Send(const v1::Batch& batch);
  // A line for each row: labels, distinct count, events and sum, and whether it is past retention.
  std::string Count(const std::string& counter, const std::vector<std::string>& by = {});

 private:
  ManualClock clock_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Catalog> catalog_;
  Compactor compactor_{*catalog_};
  Flusher flusher_{*catalog_, compactor_};
  Changes changes_{*catalog_, compactor_, flusher_};
  Expiry expiry_{*catalog_};
  Metrics metrics_;
  Workers workers_{2};
  std::unique_ptr<Pipeline> pipeline_;
};

// The files of a store under tests/server.
FakeDisk::Files StoredFixture(const std::string& folder);

// Creates "visits", which takes the batches below.
inline constexpr char kCreateVisits[] = R"(create { name: "visits" schema {
  key_type: KEY_TYPE_INT dimensions { name: "site" } value_decimals: 0 precision: 8 } })";

// The same rows for the same producer and number, at positions from 100 * number.
v1::Batch NumberedBatch(const v1::Producer& producer, int source, int number);

}  // namespace headcount::server
