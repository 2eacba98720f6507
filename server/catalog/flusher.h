// Decides when hot tables are frozen and flushed and when a snapshot is taken, and holds ingest
// back when that falls behind.
#pragma once

#include <condition_variable>

#include "server/catalog/compactor.h"

namespace headcount::server {

class Flusher {
 public:
  Flusher(Catalog& catalog, Compactor& compactor) : catalog_(catalog), compactor_(compactor) {}

  // Does what is due.
  void Tick(const Interrupted& interrupted);
  // Returns early if a hot table is frozen meanwhile.
  void Pause(std::chrono::milliseconds time);

  // Whether the record of a change to the counter should freeze its hot table. If so, Wake follows.
  bool IsFull(const Counter& counter) const;
  void Wake();

  // The order must not be held for the calls below.

  // Before a batch: waits while flushes or compactions are far behind, and refuses it if the
  // counter is at its disk limit.
  absl::Status Admit(const std::shared_ptr<Counter>& counter);
  // After a change that was refused for memory. Gives whether to try it again.
  absl::StatusOr<bool> MakeRoom(const std::shared_ptr<Counter>& counter);
  // Flushes, compacts and frees all that there is to, for one counter.
  absl::Status CompactFully(const std::shared_ptr<Counter>& counter,
                            const Interrupted& interrupted);
  absl::Status Snapshot(const Interrupted& interrupted);

  const Compactor& compactor() const { return compactor_; }
  uint64_t snapshots() const { return snapshots_; }
  uint64_t failures() const { return failures_; }
  double stalled_seconds() const { return stalled_seconds_; }

 private:
  using Counters = std::vector<std::shared_ptr<Counter>>;

  // Whether a flush would leave more memory free.
  bool IsWorthFlushing(const TableUsage& usage) const;
  void Freeze(const Counter& counter);

  // These need the mutex.
  void TickOnDisk(const Counters& counters, const Interrupted& interrupted);
  void TickInMemory(const Counters& counters);
  void ClearRemovals(Counter& counter);
  bool IsSnapshotDue(uint64_t hot_bytes, uint64_t segment_bytes, bool has_frozen);
  absl::Status Flush(const Counters& counters, const Interrupted& interrupted);
  absl::Status TakeTimedSnapshot(const Interrupted& interrupted);
  // If the flush is short of memory, tries it again once a compaction or queries have ended.
  absl::Status WithRoom(absl::FunctionRef<absl::Status()> flush);
  absl::Status Noted(absl::Status status);

  Catalog& catalog_;
  Compactor& compactor_;
  std::atomic<uint64_t> snapshots_ = 0;
  std::atomic<uint64_t> failures_ = 0;
  std::atomic<double> stalled_seconds_ = 0;

  FairMutex mutex_;  // One flush or snapshot at a time.
  bool has_removals_ = false;
  absl::Status problem_;  // Why the last flush or snapshot failed, if it did.
  Clock::Duration retry_from_{};
  Clock::Duration purge_from_{};

  std::mutex wake_mutex_;
  std::condition_variable woken_;
  bool is_woken_ = false;
};

// The refusal of a change to a counter that is at its disk limit.
absl::Status DiskLimitReached(const Counter& counter);

}  // namespace headcount::server
