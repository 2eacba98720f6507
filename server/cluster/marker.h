// The file CLUSTER in the object store, with the cluster's id and a recent commit's number. It
// shows when the store is another cluster's, or when the catalog has gone back in time.
#pragma once

#include "server/cluster/journal.h"

namespace headcount::server {

class Marker {
 public:
  Marker(RemoteFiles& files, uint64_t cluster, Journal& journal, const Replica& replica,
         const Clock& clock)
      : files_(files), cluster_(cluster), journal_(journal), replica_(replica), clock_(clock) {}

  // Reads it, which also shows whether the store answers. A catalog with no commits yet takes a
  // store that has none. With `advances`, it then names all commits that this server has seen.
  absl::Status Check(bool advances);
  // Does that as often as is due.
  void Tick();

  // What the last check found. FAILED_PRECONDITION if the catalog and the store do not belong
  // together.
  absl::Status problem() const;
  // Only the latter.
  absl::Status mismatch() const;

 private:
  struct Finding {
    absl::Status problem;
  };
  // It fails if the catalog is needed to tell, and is away.
  absl::StatusOr<Finding> Compare(bool advances);
  absl::StatusOr<std::string> Read();
  absl::Status Write(uint64_t number);

  RemoteFiles& files_;
  const uint64_t cluster_;
  Journal& journal_;
  const Replica& replica_;
  const Clock& clock_;

  std::mutex check_mutex_;
  uint64_t named_ = 0;
  std::atomic<Clock::Duration> checked_{};
  std::atomic<Clock::Duration> changed_{};  // When it was last seen to name another commit.

  mutable std::mutex mutex_;
  absl::Status problem_;
};

}  // namespace headcount::server
