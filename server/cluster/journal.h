// This server's exchange with the catalog: it reads what the catalog has gained, and appends
// commits.
//
// It has no thread. Whoever finds no read, or no commit, under way makes the next one for all who
// are waiting.
#pragma once

#include <deque>

#include "server/cluster/replica.h"

namespace headcount::server {

// The catalog's time, carried on by this machine's monotonic clock.
class CatalogClock : public Clock {
 public:
  explicit CatalogClock(const Clock& own) : own_(own) {}

  int64_t Now() const override {
    return std::chrono::floor<std::chrono::seconds>(Monotonic() + offset_.load()).count();
  }
  Duration Monotonic() const override { return own_.Monotonic(); }
  // A reading that was long on its way, as to a server that stalled, is used only for lack of any.
  void Set(int64_t micros, Duration asked) {
    const Duration now = Monotonic();
    if (now - asked > std::chrono::seconds(1) && offset_.load() != Duration()) return;
    offset_ = std::chrono::microseconds(micros) - now;
  }

 private:
  const Clock& own_;
  std::atomic<Duration> offset_{};
};

// A step, with the segments that it names already open.
struct Proposal {
  internal::Step step;
  Cargo cargo;
};

class Journal {
 public:
  Journal(CommitStore& store, uint64_t cluster, Replica& replica, CatalogClock& clock);

  // The order must not be held for these three.

  // Applies all that was committed before the call.
  absl::Status Refresh();
  // Gives whether each took effect, once this server has applied it. UNKNOWN means that they may
  // yet, or may have; after any other error they never will. With `insist`, it waits for an outcome
  // until that gives an error.
  absl::StatusOr<std::vector<bool>> Commit(std::vector<Proposal> proposals,
                                           const Interrupted& insist = nullptr);
  // Sends a commit again if its outcome is unknown and nobody is waiting for it.
  void Resend();

  // The number of the catalog's last commit. Nothing is applied.
  absl::StatusOr<uint64_t> ReadHead();
  // Why the last exchange failed, if it did. FAILED_PRECONDITION is for good: the catalog is not
  // the one that this server has been reading.
  absl::Status problem() const;
  bool has_lost_commits() const { return has_lost_commits_; }
  CommitStore::Writer writer(uint64_t seen) const { return {cluster_, seen}; }
  uint64_t checkpoint() const { return checkpoint_; }
  uint64_t bytes_applied() const { return bytes_applied_; }
  uint64_t steps_taken() const { return steps_taken_; }
  uint64_t steps_refused() const { return steps_refused_; }

 private:
  struct Waiter {
    std::vector<Proposal> proposals;
    bool insists;
    std::optional<absl::StatusOr<std::vector<bool>>> outcome;
  };
  struct Outgoing {
    internal::Commit commit;
    std::vector<Cargo> cargo;
    std::vector<std::shared_ptr<Waiter>> waiters;
  };

  absl::Status CatchUp();
  absl::Status CheckContinues(const CatalogView& view);
  absl::Status RestoreCheckpoint();
  absl::Status Apply(const LoggedCommit& logged);

  // These need the mutex, which the first two let go of meanwhile.
  absl::Status Exchange(std::unique_lock<std::mutex>& lock);
  absl::Status Send(std::unique_lock<std::mutex>& lock);
  void Gather();
  void Settle(const absl::StatusOr<std::vector<bool>>& outcome);
  void Note(absl::Status& problem, const absl::Status& status);

  CommitStore& store_;
  const uint64_t cluster_;
  Replica& replica_;
  CatalogClock& clock_;
  const uint64_t id_;
  std::atomic<bool> has_lost_commits_ = false;
  std::atomic<uint64_t> checkpoint_ = 0;
  std::atomic<uint64_t> bytes_applied_ = 0;
  std::atomic<uint64_t> steps_taken_ = 0;
  std::atomic<uint64_t> steps_refused_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable read_ended_;
  uint64_t reads_started_ = 0;
  uint64_t reads_ended_ = 0;
  absl::Status read_problem_;

  std::condition_variable exchange_ended_;
  bool is_exchanging_ = false;
  absl::Status write_problem_;
  std::deque<std::shared_ptr<Waiter>> queue_;
  std::shared_ptr<const Outgoing> outgoing_;  // Sent, with no outcome yet.
  uint64_t sequence_ = 0;
};

}  // namespace headcount::server
