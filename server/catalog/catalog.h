// Everything that one store holds, and the one way in which it changes: a record, which takes
// effect in memory and goes to the log in the same order. In a cluster it goes to the shared log
// first, and takes effect when it comes back from there. catalog.cpp has the state and what a
// record does to it, and persistence.cpp all that concerns the disk or the cluster.
#pragma once

#include <map>
#include <shared_mutex>

#include "common/fair_mutex.h"
#include "server/catalog/records.h"
#include "server/storage/log.h"

namespace headcount::server {

// Polled during a wait; an error ends it.
using Interrupted = std::function<absl::Status()>;

inline Interrupted Until(std::stop_token stop) {
  return [stop = std::move(stop)] {
    return stop.stop_requested() ? absl::CancelledError("the server is stopping")
                                 : absl::OkStatus();
  };
}

// What a record brings beside itself.
struct Cargo {
  std::vector<Fragment> fragments;
  Segments segments;
  // For a counter that the record creates, if its table had to be made beforehand.
  std::shared_ptr<Table> table;
};

// What a record was made from. Only a cluster needs it, where other servers change things too.
struct Basis {
  // The catalog's version before the first look at it. By default, that of the commit.
  std::optional<uint64_t> read_at;
  std::vector<uint64_t> sources;  // Of a merge.
  bool creates = false;
  bool is_requested = false;  // By a user, and not by the passing of time.
};

inline absl::Status Conflict() {
  return absl::AbortedError("other changes to the counter kept coming first; try again");
}

// Runs `change` again while other servers' commits make its record wrong.
template <typename Change>
auto Redoing(Change change, int tries = 32) {
  while (true) {
    auto result = change();
    if constexpr (std::is_same_v<decltype(result), absl::Status>) {
      if (!absl::IsAborted(result) || --tries == 0) return result;
    } else {
      if (!absl::IsAborted(result.status()) || --tries == 0) return result;
    }
  }
}

// Gives a table the dimensions that a later schema of its counter has.
absl::Status AddDimensions(Table& table, const v1::Schema& schema);

class Cluster;

class Catalog {
 public:
  // With no directory, nothing is kept.
  static absl::StatusOr<std::unique_ptr<Catalog>> Open(Engine& engine, const Clock& clock,
                                                       std::unique_ptr<Directory> directory);

  // An empty one, to which the cluster applies its commits.
  static std::unique_ptr<Catalog> Of(Cluster& cluster, uint64_t id, Engine& engine,
                                     const Clock& clock);

  // A stopped store as it is, even one replica of a 0.1.0 set. It takes no changes.
  struct Inspected {
    std::unique_ptr<Catalog> catalog;
    Inventory inventory;
    internal::Membership membership;
    uint64_t change_number = 0;
  };
  static absl::StatusOr<Inspected> Inspect(Engine& engine, const Clock& clock,
                                           std::unique_ptr<Directory> directory);

  Engine& engine() const { return engine_; }
  const Clock& clock() const { return clock_; }
  Log* log() const { return log_.get(); }
  SegmentFiles* files() const { return files_.get(); }
  Cluster* cluster() const { return cluster_; }
  uint64_t store() const { return store_; }
  bool is_durable() const { return files_ != nullptr || cluster_ != nullptr; }
  // The number of the cluster's last commit that it has.
  uint64_t version() const;
  // Takes in what other servers have acknowledged. The order must not be held.
  absl::Status Refresh() const;
  // Where new segments go. Null if they stay in memory. Moved ones must end up in a file.
  std::unique_ptr<SegmentOutput> NewOutput(bool is_move = false) const;

  // An incarnation of 0 matches any.
  absl::StatusOr<std::shared_ptr<Counter>> Find(std::string_view name,
                                                uint64_t incarnation = 0) const;
  absl::StatusOr<std::shared_ptr<Counter>> Find(uint64_t incarnation) const;
  std::vector<std::shared_ptr<Counter>> counters() const;  // In order of name.
  size_t counter_count() const;
  size_t producer_count() const { return producer_count_; }
  size_t batch_key_count() const { return batch_key_count_; }

  std::optional<internal::Reply> FindReply(const std::string& key) const;
  size_t reply_count() const;

  // UNAVAILABLE while the disk is failing, or a cluster's catalog is away.
  absl::Status Writable() const;

  // The way out of a full disk. The log gets the room that was kept in reserve, and only removals
  // are taken until a snapshot has made use of them. The mutex keeps a removal and a snapshot
  // apart.
  std::mutex& room_mutex() { return room_mutex_; }
  absl::Status BeginFreeingRoom();
  bool is_freeing_room() const { return is_freeing_room_; }
  void EndFreeingRoom() { is_freeing_room_ = false; }

  // Held from the first look at what a record depends on until it is committed.
  FairMutex& order() { return order_; }
  // Needs the order. Applies the record with its cargo, or else changes nothing. Segments must be
  // on disk already. A cluster lets go of the order meanwhile, and may give a Conflict.
  absl::Status Commit(internal::Record& record, const Cargo& cargo = {}, Basis basis = {});
  // The same, but nothing is logged: it has been already, or a snapshot follows.
  absl::Status ApplyUnlogged(const internal::Record& record, const Cargo& cargo);
  // The same for the record of some batches, which have made these `changes` to the table or
  // have been written as these `segments`.
  void CommitBatches(internal::Record& record, std::vector<Fragment> changes,
                     const Segments& segments, Log::Committed committed);
  // Waits until all that has been committed is on disk. The order must not be held.
  absl::Status AwaitDurable(const Interrupted& interrupted);

  // Needs the order. Records that rebuild everything but the cells.
  std::vector<internal::Record> Records() const;
  // The order must not be held. A cluster commits it, and then each server applies it.
  void ForgetRepliesBefore(int64_t time);
  void ApplyForgetting(int64_t time);
  // Needs the order. Records() of a later state can then be applied.
  void ForgetAllButCounters();
  // Needs the order.
  const std::vector<internal::AdoptedStore>& adopted() const { return adopted_; }

  // Whether, since the last call, something has become garbage that only a snapshot can free.
  void NoteRemovals() { has_removals_ = true; }
  bool TakeRemovals() { return has_removals_.exchange(false); }
  // Removes the files that nothing needs any more.
  void Sweep();

 private:
  Catalog(Engine& engine, const Clock& clock) : engine_(engine), clock_(clock) {}

  absl::Status DiskProblem() const;
  // Names them in a record that is about to be logged, and keeps their files for its replay.
  void NameSegments(const Segments& segments, internal::Record& record);

  // What a record does, when it is new and when it is replayed. The log's cells have absolute
  // totals and cannot be refused. A new record appends such cells to `changes`.
  absl::Status Apply(const internal::Record& record, const Cargo& cargo, bool is_replay,
                     std::vector<Fragment>* changes);
  // What a store's records say beside its counters.
  struct Replayed {
    HeldFiles held;  // Those of the segments.
    internal::Membership membership;
    std::optional<uint64_t> change_number;  // Only release 0.1.0 wrote it.
  };
  absl::Status Replay(Entry entry, Replayed& replayed);
  // One that the record creates is not yet known to others.
  absl::StatusOr<std::shared_ptr<Counter>> CounterOf(const internal::Record& record,
                                                     std::shared_ptr<Table> table = nullptr) const;
  void ApplySettings(const std::shared_ptr<Counter>& counter,
                     const internal::StoredCounter& stored);
  void ApplyProducer(Counter& counter, const internal::StoredProducer& stored);
  void ApplyKeys(Counter& counter, const internal::Record& record);

  Engine& engine_;
  const Clock& clock_;
  Cluster* cluster_ = nullptr;
  uint64_t store_ = 0;
  FairMutex order_;
  std::atomic<size_t> producer_count_ = 0;
  std::atomic<size_t> batch_key_count_ = 0;
  std::atomic<bool> has_removals_ = false;
  std::mutex room_mutex_;
  std::atomic<bool> is_freeing_room_ = false;

  mutable std::shared_mutex mutex_;
  std::map<std::string, std::shared_ptr<Counter>, std::less<>> by_name_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<Counter>> by_incarnation_;
  std::multimap<int64_t, internal::Reply> replies_;  // By time.
  absl::flat_hash_map<std::string, const internal::Reply*> replies_by_key_;

  std::vector<internal::AdoptedStore> adopted_;

  std::unique_ptr<SegmentFiles> files_;
  std::unique_ptr<Log> log_;
};

}  // namespace headcount::server
