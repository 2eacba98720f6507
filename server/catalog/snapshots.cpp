#include "server/catalog/snapshots.h"

#include "common/status.h"

namespace headcount::server {

absl::Status TakeSnapshot(Catalog& catalog, const Interrupted& interrupted) {
  std::unique_lock lock(catalog.order());
  // The record is for a restart that finds no new snapshot, and reads on into the new log file.
  internal::Record freeze;
  freeze.set_freeze(true);
  HEADCOUNT_TRY(catalog.Commit(freeze));
  const uint64_t number = catalog.log()->Roll();
  std::vector<internal::Record> records = catalog.Records();
  std::map<uint64_t, History> histories;
  std::vector<Rewrite> flushes;
  for (const auto& counter : catalog.counters()) {
    PlanFlushes(catalog, counter, histories[counter->incarnation] = *counter->table->history(),
                flushes);
  }
  lock.unlock();

  const auto done = [&](const Rewrite& flush, const absl::StatusOr<Segments>& outputs) {
    if (outputs.ok()) histories[flush.counter->incarnation].Replace(flush.inputs, *outputs);
  };
  HEADCOUNT_TRY(RunRewrites(catalog, std::move(flushes), interrupted, done));
  HeldFiles held;
  for (auto& [incarnation, history] : histories) {
    history.Tidy();
    AppendRecords(incarnation, history, records, [&](const Segment& segment, internal::Record& to) {
      StoreSegment(segment, to, held);
    });
  }
  histories.clear();
  std::vector<std::string> encoded;
  encoded.reserve(records.size());
  for (internal::Record& record : records) {
    encoded.push_back(std::exchange(record, {}).SerializeAsString());
  }
  HEADCOUNT_TRY(catalog.AwaitDurable(interrupted));
  return catalog.log()->WriteSnapshot(number, encoded, held);
}

uint64_t LogBytes(const Inventory& files) {
  uint64_t bytes = 0;
  for (const auto& [number, length] : files.log_bytes) bytes += length;
  return bytes;
}

uint64_t DiskBytes(const Catalog& catalog) {
  if (catalog.log() == nullptr) {
    uint64_t bytes = 0;  // A cluster's are in the object store.
    for (const auto& counter : catalog.counters()) bytes += counter->table->usage().disk_bytes;
    return bytes;
  }
  const Inventory files = catalog.log()->inventory();
  return files.snapshot_bytes + LogBytes(files) + catalog.files()->bytes();
}

}  // namespace headcount::server
