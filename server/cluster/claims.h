// Who is compacting what. Claims only save servers from doing the same work: one that is lost or
// ignored costs time, and never changes an answer. Each lapses unless it is renewed.
#pragma once

#include "server/cluster/shared_segments.h"

namespace headcount::server {

class Claims {
 public:
  explicit Claims(const Clock& clock) : clock_(clock) {}

  // Each claim that is committed, whoever made it.
  void Apply(const internal::Claim& claim);

  // The id of the claim that has it, or 0.
  uint64_t HolderOf(SegmentName name) const;
  // Leaves the segments that nobody has claimed.
  void RemoveClaimed(History& history) const;

  // One of this server's, which is renewed until it is destroyed.
  struct Held {
    uint64_t id;
    Clock::Duration renewed;
  };
  std::shared_ptr<const Held> Hold();
  std::vector<uint64_t> TakeDueForRenewal();

 private:
  // Needs the mutex.
  uint64_t Holder(SegmentName name) const;

  const Clock& clock_;
  mutable std::mutex mutex_;
  absl::flat_hash_map<uint64_t, Clock::Duration> lapses_;
  absl::flat_hash_map<SegmentName, uint64_t> holders_;
  Clock::Duration prune_from_{};
  std::vector<std::weak_ptr<Held>> held_;
};

}  // namespace headcount::server
