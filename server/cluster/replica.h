// This server's copy of the cluster's state: the Catalog, as the commits so far have made it.
#pragma once

#include "server/cluster/claims.h"
#include "server/cluster/commit_store.h"
#include "server/cluster/rules.h"

namespace headcount::server {

// Each call takes the order. One thread at a time may apply or restore.
class Replica {
 public:
  Replica(Catalog& catalog, RemoteFiles& files, Claims& claims)
      : catalog_(catalog), files_(files), claims_(claims) {}

  // Of the last commit that it has applied in full. These need no lock.
  uint64_t number() const { return number_; }
  uint64_t last_id() const { return last_id_; }
  // The last that left something in the catalog's tables that should not stay there.
  uint64_t removed_at() const { return removed_at_; }

  // The next commit. After a failure, the same one goes on from where it stopped. `own` is what its
  // steps bring, if this server made it.
  absl::Status Apply(const LoggedCommit& logged, const internal::Commit& commit,
                     std::span<const Cargo> own);

  // For each of a commit's steps, whether it took effect. Nothing if it has not been applied, and
  // UNKNOWN if it is too old to tell; it can then no longer take effect.
  std::optional<absl::StatusOr<std::vector<bool>>> OutcomeOf(const internal::Commit& commit) const;

  struct Files {
    uint64_t number = 0;  // Of the commit at which they were so.
    FileIds live;
    absl::flat_hash_map<uint64_t, uint64_t> idle;  // With the last commit that touched each.
  };
  Files SurveyFiles() const;

  // checkpoint.cpp has these two.
  absl::StatusOr<internal::Checkpoint> Capture() const;
  // One that is ahead of it. Counters and segments that it has already stay, with their cache.
  absl::Status Restore(const internal::Checkpoint& checkpoint);

 private:
  // How far a commit has got.
  struct Progress {
    int next = 0;
    int judged = 0;  // The steps before this one are known to be taken or refused.
    std::vector<uint32_t> refused;
  };

  // These need the order.
  bool IsRepeat(const internal::Commit& commit) const;
  void Judge(const internal::Commit& commit);
  absl::Status Apply(const internal::Step& step, uint64_t number, const Cargo* own);
  absl::Status ApplyToCounter(const internal::Step& step, uint64_t number, const Cargo& cargo);
  absl::StatusOr<Cargo> CargoOf(const internal::Step& step) const;
  void Remember(const internal::Commit& commit, uint64_t number);

  Catalog& catalog_;
  RemoteFiles& files_;
  Claims& claims_;
  std::atomic<uint64_t> number_ = 0;
  std::atomic<uint64_t> last_id_ = 0;
  std::atomic<uint64_t> removed_at_ = 0;

  RuleState state_;
  absl::flat_hash_map<uint64_t, internal::WriterState> writers_;
  uint64_t writers_forgotten_at_ = 0;
  Progress progress_;
};

}  // namespace headcount::server
