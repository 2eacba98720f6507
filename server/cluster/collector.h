// Keeps the catalog's tables small, and deletes the files that nothing needs.
//
// A file is registered before it is uploaded. It is idle while no counter has a segment in it, and
// any server that still needs it says so now and then. Once it has been idle and unclaimed for long
// enough, by one server's monotonic clock, a commit forgets it. Only then is it deleted, and a
// forgotten file can never be committed. So any file that the catalog does not know is garbage.
#pragma once

#include "server/cluster/marker.h"

namespace headcount::server {

class Cluster;

inline constexpr std::chrono::minutes kIdleFileLife(10);

class Collector {
 public:
  explicit Collector(Cluster& cluster);

  // About once a second, from one thread.
  void Tick();

  // DATA_LOSS while a live segment's file is known to be missing. Nothing is deleted meanwhile.
  absl::Status problem() const;
  uint64_t live_files() const { return live_files_; }
  uint64_t idle_files() const { return idle_files_; }

 private:
  struct Idle {
    uint64_t touched_at;
    uint64_t since_number;
    Clock::Duration since;
  };

  void Survey();
  void NoteMissing();
  // The idle files that nobody has touched for so long, and that this server needs or does not.
  std::vector<uint64_t> IdleFor(Clock::Duration time, bool is_held) const;
  absl::Status KeepHeldFiles();
  bool IsCheckpointDue() const;
  absl::Status WriteCheckpoint();
  absl::Status Trim();
  absl::Status Collect();
  // Finds the live files that are missing, and deletes those that a server has left behind.
  absl::Status Sweep();
  absl::Status Delete(const std::vector<uint64_t>& ids);

  Cluster& cluster_;
  const Clock& clock_;
  Replica::Files surveyed_;
  absl::flat_hash_map<uint64_t, Idle> idle_;
  FileIds missing_;
  Clock::Duration swept_{};
  Clock::Duration sweep_due_{};
  Clock::Duration collect_due_{};

  // Of the last checkpoint that this server has heard of, when it did.
  uint64_t checkpoint_ = 0;
  Clock::Duration checkpoint_time_;
  uint64_t checkpoint_bytes_applied_ = 0;
  uint64_t checkpoint_size_ = 0;  // Of the last that it has written.
  uint64_t trimmed_ = 0;
  uint64_t trim_through_ = 0;
  Clock::Duration trim_due_{};

  std::atomic<uint64_t> live_files_ = 0;
  std::atomic<uint64_t> idle_files_ = 0;
  mutable std::mutex mutex_;
  absl::Status problem_;
};

}  // namespace headcount::server
