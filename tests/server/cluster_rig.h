// One server of a cluster, with no network and no threads: it does only what it is told to.
#pragma once

#include "server/ingest/cluster_applier.h"
#include "tests/server/fake_cluster.h"
#include "tests/server/rig.h"

namespace headcount::server {

// Creates "visits", in which each cell of a batch can be told from all others.
inline constexpr char kCreateTraced[] = R"(create { name: "visits" retain_seconds: 2592000 schema {
  key_type: KEY_TYPE_INT window_seconds: 3600 dimensions { name: "site" type: LABEL_TYPE_INT }
  dimensions { name: "batch" type: LABEL_TYPE_INT } } })";
inline constexpr int kSites = 3;

// For each site, `rows` rows with the batch's number as a label. Its position is that number, if it
// has a producer.
v1::Batch TracedBatch(const std::string& producer, int number, int rows, int64_t time);
using Traced = std::map<std::pair<int, int>, uint64_t>;  // Events, by batch and site.

class ClusterRig {
 public:
  static absl::StatusOr<std::unique_ptr<ClusterRig>> Join(const std::shared_ptr<FakeLink>& link,
                                                          const Clock& clock, size_t inline_bytes);

  Cluster& cluster() { return *cluster_; }
  Catalog& catalog() { return cluster_->catalog(); }

  // These read the catalog first, as calls do.
  absl::Status Change(const std::string& text);
  absl::Status Compact(const std::string& counter);
  absl::StatusOr<v1::Producer> Open(const std::string& name);
  absl::StatusOr<Traced> Count(const std::string& counter);

  // In one load. No ack means that the batch was abandoned.
  std::vector<std::optional<v1::Ack>> Send(const std::vector<v1::Batch>& batches,
                                           const Interrupted& insist = nullptr);

  // What a server does by itself.
  void Collect();
  void Maintain();

 private:
  explicit ClusterRig(std::unique_ptr<Cluster> cluster) : cluster_(std::move(cluster)) {}

  const std::unique_ptr<Cluster> cluster_;
  Compactor compactor_{catalog()};
  Flusher flusher_{catalog(), compactor_};
  Changes changes_{catalog(), compactor_, flusher_};
  Expiry expiry_{catalog()};
  Workers workers_{0};
  std::vector<std::unique_ptr<IncomingBatch>> waiting_;
  ClusterApplier applier_{catalog(), flusher_, SharedMetrics(), workers_,
                          [this](auto again) { waiting_.push_back(std::move(again)); }};

  static Metrics& SharedMetrics();
};

}  // namespace headcount::server
