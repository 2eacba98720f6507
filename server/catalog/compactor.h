// Merges segments, carries out tombstones, and empties the files that are partly garbage.
#pragma once

#include "server/catalog/rewriting.h"

namespace headcount::server {

class Compactor {
 public:
  explicit Compactor(Catalog& catalog) : catalog_(catalog) {}

  // Does what is due.
  void Tick(const Interrupted& interrupted);

  enum class Goal : uint8_t {
    kCatchUp,  // Only if a partition has far too many segments.
    kPurge,    // Carry out its tombstones.
    kFull,     // One segment for each partition.
  };
  // For one counter, now.
  absl::Status Compact(const std::shared_ptr<Counter>& counter, Goal goal,
                       const Interrupted& interrupted);
  // Moves the live segments out of the files that have dead ones, and out of a cluster's catalog.
  absl::Status EmptySharedFiles(bool is_urgent, const Interrupted& interrupted);

  // Waits for the compaction that is running, and keeps the next from starting, and taking memory.
  std::unique_lock<FairMutex> Pause() { return std::unique_lock(mutex_); }

  // The bytes that compaction would read now, if no counter were taking batches.
  uint64_t Debt() const;
  uint64_t compactions() const { return compactions_; }
  uint64_t failures() const { return failures_; }

 private:
  std::vector<History> Plan(const Counter& counter, size_t least_inputs, bool purges) const;
  // Less the segments that are being compacted elsewhere in a cluster.
  std::shared_ptr<const History> Unclaimed(std::shared_ptr<const History> history) const;
  std::vector<History> PlanRollUps(const Counter& counter) const;
  CompactionRules RulesFor(const Counter& counter, size_t least_inputs) const;
  std::vector<History> WithoutFailed(std::vector<History> plans);
  // Needs the mutex. Unless it `overrides`, it leaves out those that another server has claimed.
  absl::Status Run(std::vector<Rewrite> rewrites, const Interrupted& interrupted,
                   bool overrides = false);

  Catalog& catalog_;
  std::atomic<uint64_t> compactions_ = 0;
  std::atomic<uint64_t> failures_ = 0;
  Clock::Duration purge_due_{};

  FairMutex mutex_;  // One compaction at a time.
  std::mutex failed_mutex_;
  // Inputs of compactions that failed, and when to try them again.
  absl::flat_hash_map<uint64_t, Clock::Duration> failed_;
};

}  // namespace headcount::server
