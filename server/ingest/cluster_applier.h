// The Applier of a cluster's server. Batches gather in a load, whose hot tables no query sees. The
// load becomes segments, which are committed with the producers' positions; then it is answered.
//
// What this server knows may be a moment old. So a batch that it would refuse, or whose commit the
// rules refuse, goes through the pipeline again once the catalog has been read.
#pragma once

#include "server/cluster/cluster.h"
#include "server/ingest/applier.h"

namespace headcount::server {

class ClusterApplier : public Applier {
 public:
  using Resubmit = std::function<void(std::unique_ptr<IncomingBatch>)>;

  ClusterApplier(Catalog& catalog, Flusher& flusher, Metrics& metrics, Workers& workers,
                 Resubmit resubmit)
      : Applier(catalog, flusher, metrics, workers), resubmit_(std::move(resubmit)) {}
  ~ClusterApplier() override { StopThreads(); }

  // Starts the threads that call CommitLoad when that is due.
  void Start();
  // Settles all that has been taken so far. It waits for an outcome until `insist` gives an error.
  void CommitLoad(const Interrupted& insist);

  void Rest(bool has_more) override;
  void Dismiss(CheckedBatch checked) override;
  void Stop() override { StopThreads(); }

 private:
  // A load's share of one counter.
  struct Part {
    std::shared_ptr<Counter> counter;
    std::shared_ptr<Table> table;
    uint64_t hot_bytes = 0;
    std::vector<CheckedBatch> batches;
    Progress progress;
    uint64_t read_at = UINT64_MAX;
    std::shared_ptr<History> frozen;
    absl::StatusOr<Segments> segments = Segments();  // At first, of what has bypassed the table.
  };
  struct Load {
    std::map<uint64_t, Part> parts;     // By incarnation.
    std::vector<CheckedBatch> doubted;  // To be checked again after the commit.
    std::unique_ptr<SegmentOutput> output;
  };
  // The open load, as the threads that wait for it see it.
  struct Filling {
    std::optional<SteadyClock::time_point> since;
    std::optional<SteadyClock::time_point> idle_since;
    uint64_t message_bytes = 0;
    uint64_t hot_bytes = 0;
    uint64_t segment_bytes = 0;
    bool is_full = false;
  };

  size_t ApplyGroup(Batches batches, Staging* staging, const Shortage& shortage) override;
  absl::StatusOr<bool> MakeRoom(const std::shared_ptr<Counter>& counter) override;
  // Needs the load's mutex.
  absl::Status Prepare(Part& part, const std::shared_ptr<Counter>& counter);
  void NoteGrowth(Part& part, uint64_t message_bytes, uint64_t segment_bytes);
  SegmentOutput& OutputOf(Load& load);

  // Needs the mutex.
  void NoteMessages(uint64_t bytes);

  void Run(const std::stop_token& stop);
  void StopThreads();
  // Needs the mutex.
  std::optional<SteadyClock::time_point> DueAt() const;
  Load Seal();
  void Encode(Load& load);
  void Commit(Load& load, const Interrupted& insist, SteadyClock::time_point start);
  // Lets the senders who can safely do so send them to another server. Gives whether any are left.
  static bool AbandonRepeatable(std::span<Part* const> parts);
  // Sends them round again, or else refuses them.
  void Redo(std::vector<CheckedBatch> batches, const absl::Status& status);

  Cluster& cluster_ = *catalog_.cluster();
  const Resubmit resubmit_;
  // So that small segments need not wait for a large compaction to end.
  Compactor catching_up_ = flusher_.compactor().Beside();

  FairMutex load_mutex_;
  Load open_;
  // Those of the last load, which expect as many cells again.
  absl::flat_hash_map<uint64_t, std::shared_ptr<Table>> tables_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  Filling filling_;
  std::vector<CheckedBatch> doubted_;
  bool is_encoding_ = false;  // One load at a time, so that the next grows meanwhile.
  std::vector<std::jthread> threads_;
};

}  // namespace headcount::server
