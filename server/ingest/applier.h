// Counts each batch once: sets repeats aside, applies the rest in as few groups as it can, commits
// them with their producers' ranges, and answers when that is durable.
#pragma once

#include "common/workers.h"
#include "server/catalog/flusher.h"
#include "server/ingest/incoming.h"

namespace headcount::server {

class Applier {
 public:
  Applier(Catalog& catalog, Flusher& flusher, Metrics& metrics, Workers& workers)
      : catalog_(catalog), flusher_(flusher), metrics_(metrics), workers_(workers) {}
  virtual ~Applier() = default;

  // One thread calls these two.

  // Their columns are in `staging`, if that is given, which is free again on return.
  void Apply(std::vector<CheckedBatch> batches, Staging* staging);
  // After each Apply. Waits while commits are far behind.
  virtual void Rest(bool has_more) = 0;

  // Answers a batch that has failed its check, or needs no more than that. Any thread may call it.
  virtual void Dismiss(CheckedBatch checked) { checked.incoming->Answer(std::move(checked.ack)); }
  // Commits what it has taken, as far as it can.
  virtual void Stop() {}

 protected:
  using Batches = std::span<CheckedBatch>;

  // What to do with batches for which memory is short.
  struct Shortage {
    bool refuses = false;  // Otherwise they are left for another try.
    size_t most_batches = SIZE_MAX;
    absl::Status problem;  // If room could not be made, and why.
  };

  // Batches from the front, all for one counter. Those that are not fresh have their acks.
  struct Group {
    size_t count = 0;
    std::vector<CheckedBatch*> fresh;

    std::vector<Batch> FreshBatches() const;
    size_t fresh_rows() const;
  };

  // What some batches add to their producers, and their idempotency keys.
  class Progress {
   public:
    void Add(const CheckedBatch& checked);
    bool Overlaps(const CheckedBatch& checked) const;
    void Store(internal::Record& record) const;

   private:
    absl::flat_hash_map<uint64_t, Producer> added_;
    BatchKeys keys_;
  };

  // Takes one Group, and gives its count: 0 if memory is short.
  virtual size_t ApplyGroup(Batches batches, Staging* staging, const Shortage& shortage) = 0;
  // Gives whether to try again.
  virtual absl::StatusOr<bool> MakeRoom(const std::shared_ptr<Counter>& counter) = 0;

  // Needs the order. A batch that is not a repeat is refused unless it is `admitted`.
  Group Choose(Batches batches, absl::Status writable, const absl::Status& admitted) const;
  // Adds the fresh ones to the table, or refuses them. False if they are left for another try. Null
  // `changes` are not wanted.
  bool Add(Group& group, Table& table, Staging* staging, const Shortage& shortage,
           std::vector<Fragment>* changes) const;
  // Whether the fresh ones should go to Write instead. See bypass.h.
  bool Bypasses(const Group& group) const;
  // Writes them as segments, into `output` unless that is null, and finishes it if asked. Nothing
  // if that fails, which leaves them to Add.
  static std::optional<Segments> Write(const Group& group, Staging* staging, SegmentOutput* output,
                                       bool finishes);
  Log::Committed Answering(Batches batches, SteadyClock::time_point start = SteadyClock::now());

  Catalog& catalog_;
  Flusher& flusher_;
  Metrics& metrics_;
  Workers& workers_;

 private:
  size_t large_rows() const { return catalog_.engine().info().apply_rows / 8; }
};

}  // namespace headcount::server
