// Merges segments, carries out tombstones, and empties the files that are partly garbage.
#pragma once

#include "server/catalog/rewriting.h"

namespace headcount::server {

class Compactor {
 public:
  explicit Compactor(Catalog& catalog) : Compactor(catalog, std::make_shared<Tally>()) {}

  // One that works beside this one, and counts with it.
  Compactor Beside() const { return {catalog_, tally_}; }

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

  // Whether a partition has far too many segments.
  bool IsBehind(const Counter& counter) const;
  // The bytes that compaction would read now, if no counter were taking batches.
  uint64_t Debt() const;
  uint64_t compactions() const { return tally_->compactions; }
  uint64_t failures() const { return tally_->failures; }

 private:
  struct Tally {
    std::atomic<uint64_t> compactions = 0;
    std::atomic<uint64_t> failures = 0;
  };

  Compactor(Catalog& catalog, std::shared_ptr<Tally> tally)
      : catalog_(catalog), tally_(std::move(tally)) {}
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
  const std::shared_ptr<Tally> tally_;
  Clock::Duration purge_due_{};

  FairMutex mutex_;  // One compaction at a time.
  std::mutex failed_mutex_;
  // Inputs of compactions that failed, and when to try them again.
  absl::flat_hash_map<uint64_t, Clock::Duration> failed_;
};

}  // namespace headcount::server
