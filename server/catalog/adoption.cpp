#include "server/catalog/adoption.h"

#include <set>

#include "common/id.h"
#include "common/status.h"
#include "server/catalog/expiry.h"
#include "server/catalog/snapshots.h"
#include "server/cluster/cluster.h"
#include "server/limits.h"

namespace headcount::server {
namespace {

template <typename... Args>
absl::Status Refused(fmt::format_string<Args...> format, Args&&... args) {
  return Error(absl::StatusCode::kFailedPrecondition, format, std::forward<Args>(args)...);
}

struct OldReplica {
  std::string path;
  uint64_t store;
  internal::Membership membership;
  uint64_t change_number;
};

absl::Status CheckSet(const std::vector<OldReplica>& replicas, bool allow_missing) {
  const OldReplica& first = replicas.front();
  for (const OldReplica& replica : replicas) {
    for (const OldReplica& other : replicas) {
      if (!std::ranges::contains(other.membership.forgotten(), replica.store)) continue;
      return Refused("the set had forgotten {}, and given up its data; leave it out", replica.path);
    }
  }
  for (const OldReplica& replica : std::span(replicas).subspan(1)) {
    if (first.membership.set() == 0 || replica.membership.set() != first.membership.set()) {
      return Refused("{} and {} are not replicas of one set; adopt them one at a time", first.path,
                     replica.path);
    }
    if (replica.change_number != first.change_number) {
      return Refused(
          "{} is at change {} and {} at change {}; run the set with release 0.1.0 until they agree",
          first.path, first.change_number, replica.path, replica.change_number);
    }
  }
  for (const uint64_t store : first.membership.roster()) {
    if (allow_missing || std::ranges::contains(replicas, store, &OldReplica::store)) continue;
    return Refused(
        "the set's replica with the store {} is missing; name it too, or give up its data with "
        "--allow-missing",
        IdText(store));
  }
  return absl::OkStatus();
}

// One store is in memory at a time. Its cells go straight to segment files of the catalog, where
// they count once the snapshot at the end, or a cluster's one commit, names them.
class Adoption {
 public:
  explicit Adoption(Catalog& catalog) : catalog_(catalog) {
    const std::lock_guard lock(catalog.order());
    earlier_ = catalog.adopted();
  }

  absl::Status Take(OldStore old) {
    HEADCOUNT_ASSIGN(
        const Catalog::Inspected found,
        Catalog::Inspect(catalog_.engine(), catalog_.clock(), std::move(old.directory)));
    const uint64_t store = found.inventory.store;
    const Head head = found.inventory.head();
    const auto before = std::ranges::find(earlier_, store, &internal::AdoptedStore::store);
    const bool is_known = before != earlier_.end();
    if (store == catalog_.store() || std::ranges::contains(replicas_, store, &OldReplica::store) ||
        (is_known &&
         (before->log_number() != head.number || before->log_length() != head.length))) {
      return Refused("it is another copy of the store {}, whose events would count twice",
                     IdText(store));
    }
    replicas_.push_back({old.path, store, found.membership, found.change_number});
    if (is_known) return absl::OkStatus();
    internal::AdoptedStore& adopted = *last_.add_adopted();
    adopted.set_store(store);
    adopted.set_log_number(head.number);
    adopted.set_log_length(head.length);

    const std::unique_ptr<SegmentOutput> output = catalog_.NewOutput();
    for (const auto& counter : found.catalog->counters()) HEADCOUNT_TRY(Take(*counter, *output));
    for (const internal::Record& record : found.catalog->Records()) {
      for (const internal::Reply& reply : record.replies()) {
        if (catalog_.FindReply(reply.key()) || !reply_keys_.insert(reply.key()).second) continue;
        *last_.add_replies() = reply;
      }
    }
    return output->Finish();
  }

  absl::StatusOr<bool> Finish(bool allow_missing) {
    if (last_.adopted().empty()) return false;
    HEADCOUNT_TRY(CheckSet(replicas_, allow_missing));
    if (catalog_.counter_count() + counters_.size() > kMaxCounters) {
      return Refused("a server holds at most {} counters", kMaxCounters);
    }
    HEADCOUNT_TRY(catalog_.cluster() != nullptr ? Commit(*catalog_.cluster()) : Snapshot());
    return true;
  }

 private:
  struct United {
    uint64_t id;
    std::string input;
    RangeSet applied;
  };
  struct NewCounter {
    internal::Record record;
    Cargo cargo;
    std::map<std::string, United> producers;
  };

  absl::Status Snapshot() {
    std::unique_lock lock(catalog_.order());
    for (const auto& [name, counter] : counters_) {
      HEADCOUNT_TRY(catalog_.ApplyUnlogged(counter.record, counter.cargo));
    }
    HEADCOUNT_TRY(catalog_.ApplyUnlogged(last_, {}));
    lock.unlock();
    return TakeSnapshot(catalog_, nullptr);
  }

  absl::Status Commit(Cluster& cluster) {
    std::vector<Proposal> all = {Cluster::Propose(last_, {}, {})};
    for (const auto& [name, counter] : counters_) {
      all.push_back(Cluster::Propose(counter.record, counter.cargo, {.creates = true}));
      all.back().step.set_joined(true);
    }
    HEADCOUNT_ASSIGN(const std::vector<bool> taken, cluster.Commit(std::move(all)));
    if (taken.front()) return absl::OkStatus();
    return Refused("the cluster has meanwhile got these stores, or one of their counters' names");
  }

  absl::Status Take(const Counter& old, SegmentOutput& batch) {
    if (catalog_.Find(old.name).ok()) {
      return Refused("the {} already has a counter {}",
                     catalog_.cluster() != nullptr ? "cluster" : "data directory",
                     Quoted(old.name));
    }
    NewCounter& counter = counters_[old.name];
    if (counter.cargo.table == nullptr) {
      HEADCOUNT_ASSIGN(counter.cargo.table, catalog_.engine().NewTable(old.schema()));
      counter.record = Naming(old.incarnation);
      *counter.record.mutable_counter() = Stored(old);
    }
    // The replicas disagree, which CheckSet will say.
    if (counter.record.incarnation() != old.incarnation) return absl::OkStatus();
    AdvanceWatermark(old.watermark, *counter.record.mutable_counter());
    for (const auto& [id, producer] : old.producers) HEADCOUNT_TRY(Take(id, producer, counter));
    old.batch_keys.Store([&] -> internal::Record& { return counter.record; });
    HEADCOUNT_ASSIGN(const Segments segments,
                     counter.cargo.table->WriteSegments(old.table->OwnCells(),
                                                        {old.partition_seconds(), &batch}));
    counter.cargo.segments.insert(counter.cargo.segments.end(), segments.begin(), segments.end());
    return absl::OkStatus();
  }

  static absl::Status Take(uint64_t id, const Producer& producer, NewCounter& counter) {
    United& united = counter.producers.try_emplace(producer.name, id, producer.input).first->second;
    for (const Positions& range : producer.applied.Within()) {
      if (united.input != producer.input || !united.applied.Within(range).empty()) {
        return Refused(
            "the producer {} of {} has other input or the same positions in another replica, so "
            "its rows may have counted twice; close it there with release 0.1.0",
            Quoted(producer.name), Quoted(counter.record.counter().counter().name()));
      }
      united.applied.Add(range);
    }
    internal::StoredProducer& stored = *counter.record.add_producers();
    StoreProducer(united.id, producer, stored);
    stored.set_input(united.input);
    return absl::OkStatus();
  }

  Catalog& catalog_;
  std::vector<internal::AdoptedStore> earlier_;
  std::vector<OldReplica> replicas_;
  std::map<std::string, NewCounter> counters_;
  std::set<std::string> reply_keys_;
  internal::Record last_;
};

}  // namespace

absl::StatusOr<bool> Adopt(Catalog& catalog, std::vector<OldStore> stores, bool allow_missing) {
  const auto adopt = [&]() -> absl::StatusOr<bool> {
    Adoption adoption(catalog);
    for (OldStore& store : stores) {
      const std::string path = store.path;
      const absl::Status status = adoption.Take(std::move(store));
      if (!status.ok()) return Error(status.code(), "{}: {}", path, Message(status));
    }
    return adoption.Finish(allow_missing);
  };
  absl::StatusOr<bool> has_adopted = adopt();
  catalog.Sweep();
  return has_adopted;
}

}  // namespace headcount::server
