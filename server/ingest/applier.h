// Counts each batch once: sets repeats aside, applies the rest in as few groups as it can, commits
// each group with its producers' ranges, and answers when that is on disk.
#pragma once

#include "server/catalog/flusher.h"
#include "server/ingest/incoming.h"
#include "server/threads.h"

namespace headcount::server {

class Applier {
 public:
  Applier(Catalog& catalog, Flusher& flusher, Metrics& metrics, Workers& workers)
      : catalog_(catalog), flusher_(flusher), metrics_(metrics), workers_(workers) {}

  // Their columns are in `staging`, which is free again on return.
  void Apply(std::vector<CheckedBatch> batches, Staging& staging);

 private:
  using Batches = std::span<CheckedBatch>;

  // What to do with batches for which memory is short.
  struct Shortage {
    bool refuses = false;  // Otherwise they are left for another try.
    size_t most_batches = SIZE_MAX;
    absl::Status problem;  // If room could not be made, and why.
  };

  // Takes batches from the front, all for one counter, and gives their number: 0 if memory is
  // short.
  size_t ApplyGroup(Batches batches, Staging& staging, const Shortage& shortage);
  // Needs the order. False if the ack is now settled without applying the batch.
  bool IsNew(CheckedBatch& checked) const;
  // Needs the order. Null `changes` are not wanted.
  absl::Status Add(std::span<CheckedBatch* const> fresh, Staging& staging, internal::Record& record,
                   std::vector<Fragment>* changes);
  Log::Committed Answering(Batches batches);

  Catalog& catalog_;
  Flusher& flusher_;
  Metrics& metrics_;
  Workers& workers_;
};

}  // namespace headcount::server
