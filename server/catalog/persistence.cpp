// How a Catalog is kept: it is replayed from a store, and commits to that store's log or a
// cluster's.
#include "common/id.h"
#include "common/status.h"
#include "server/catalog/catalog.h"
#include "server/cluster/cluster.h"

namespace headcount::server {
namespace {

// The log tries again five times a second.
constexpr std::chrono::seconds kRoomPatience(2);
// A cluster forgets replies by a commit, and so not every second.
constexpr int64_t kReplySlackSeconds = 600;

// A shard of a replica set would answer with a part of the data, and never say so.
absl::Status CheckIsWhole(const internal::Membership& membership, uint64_t store) {
  if (std::ranges::contains(membership.forgotten(), store)) {
    return absl::FailedPreconditionError(
        "it was a replica of a 0.1.0 set that has since forgotten it, and given up its data");
  }
  if (membership.roster_size() <= 1) return absl::OkStatus();
  return Error(absl::StatusCode::kFailedPrecondition,
               "it is one of the {} replicas of a 0.1.0 set, and holds only a part of their data; "
               "make them one store with headcountd --adopt",
               membership.roster_size());
}

}  // namespace

std::unique_ptr<Catalog> Catalog::Of(Cluster& cluster, uint64_t id, Engine& engine,
                                     const Clock& clock) {
  std::unique_ptr<Catalog> catalog(new Catalog(engine, clock));
  catalog->cluster_ = &cluster;
  catalog->store_ = id;
  return catalog;
}

absl::StatusOr<std::unique_ptr<Catalog>> Catalog::Open(Engine& engine, const Clock& clock,
                                                       std::unique_ptr<Directory> directory) {
  std::unique_ptr<Catalog> catalog(new Catalog(engine, clock));
  catalog->store_ = NewId();
  if (directory == nullptr) return catalog;
  const std::shared_ptr<Directory> shared = std::move(directory);
  HEADCOUNT_ASSIGN(catalog->files_, SegmentFiles::Open(shared));
  Replayed replayed;
  const auto replay = [&](Entry entry) { return catalog->Replay(std::move(entry), replayed); };
  const auto accept = [&](uint64_t store) { return CheckIsWhole(replayed.membership, store); };
  HEADCOUNT_ASSIGN(catalog->log_, Log::Open(shared, {replay, accept}));
  catalog->log_->Hold(replayed.held);
  catalog->store_ = catalog->log_->inventory().store;
  // The snapshot that ends a migration is still to come.
  if (replayed.change_number || catalog->log_->inventory().format < kStoreFormat) {
    catalog->NoteRemovals();
  }
  return catalog;
}

absl::StatusOr<Catalog::Inspected> Catalog::Inspect(Engine& engine, const Clock& clock,
                                                    std::unique_ptr<Directory> directory) {
  Inspected found{std::unique_ptr<Catalog>(new Catalog(engine, clock))};
  const std::shared_ptr<Directory> shared = std::move(directory);
  HEADCOUNT_ASSIGN(found.catalog->files_, SegmentFiles::Open(shared));
  Replayed replayed;
  const auto replay = [&](Entry entry) {
    return found.catalog->Replay(std::move(entry), replayed);
  };
  const auto accept = [](uint64_t /*store*/) { return absl::OkStatus(); };
  HEADCOUNT_ASSIGN(found.inventory, ReadStore(*shared, {replay, accept}));
  found.catalog->store_ = found.inventory.store;
  found.membership = replayed.membership;
  found.change_number = replayed.change_number.value_or(0);
  return found;
}

absl::Status Catalog::Replay(Entry entry, Replayed& replayed) {
  internal::Record record;
  if (!record.ParseFromString(entry.record)) return absl::DataLossError("a record is unreadable");
  if (record.has_membership()) replayed.membership = record.membership();
  if (record.has_change_number()) replayed.change_number = record.change_number();
  Cargo cargo{std::move(entry.fragments)};
  const auto apply = [&]() -> absl::Status {
    for (const internal::StoredSegment& stored : record.segments()) {
      if (cargo.table == nullptr) {
        HEADCOUNT_ASSIGN(const auto counter, CounterOf(record));
        cargo.table = counter->table;
      }
      const auto open = [&]() -> absl::StatusOr<std::shared_ptr<const Segment>> {
        HEADCOUNT_ASSIGN(const auto file, files_->Find(stored.file()));
        replayed.held.push_back(file);
        return cargo.table->OpenSegment(PlaceOf(stored, file));
      };
      const auto segment = open();
      // The damage is that file's, and not the log's.
      if (!segment.ok()) return absl::FailedPreconditionError(segment.status().message());
      cargo.segments.push_back(*segment);
    }
    return Apply(record, cargo, true, nullptr);
  };
  const absl::Status status = apply();
  return absl::IsNotFound(status) ? absl::DataLossError("a record names no counter") : status;
}

uint64_t Catalog::version() const { return cluster_ != nullptr ? cluster_->replica().number() : 0; }

absl::Status Catalog::Refresh() const {
  return cluster_ != nullptr ? cluster_->Refresh() : absl::OkStatus();
}

std::unique_ptr<SegmentOutput> Catalog::NewOutput(bool is_move) const {
  if (cluster_ != nullptr) return cluster_->NewUpload(!is_move);
  return files_ != nullptr ? std::make_unique<SegmentBatch>(*files_) : nullptr;
}

void Catalog::Sweep() {
  if (log_ == nullptr) return;
  log_->Sweep();
  files_->Sweep();
}

absl::Status Catalog::Writable() const {
  if (cluster_ != nullptr) return cluster_->Usable();
  HEADCOUNT_TRY(DiskProblem());
  return is_freeing_room_ ? absl::UnavailableError("the server is freeing room on its disk")
                          : absl::OkStatus();
}

absl::Status Catalog::BeginFreeingRoom() {
  is_freeing_room_ = true;
  log_->ReleaseReserve();
  const SteadyClock::time_point deadline = SteadyClock::now() + kRoomPatience;
  while (!DiskProblem().ok() && SteadyClock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  absl::Status problem = DiskProblem();
  is_freeing_room_ = problem.ok();
  return problem;
}

absl::Status Catalog::DiskProblem() const {
  const absl::Status problem = log_ == nullptr ? absl::OkStatus() : log_->problem();
  if (problem.ok()) return absl::OkStatus();
  return Error(absl::StatusCode::kUnavailable, "the server's disk is failing: {}",
               Message(problem));
}

absl::Status Catalog::Commit(internal::Record& record, const Cargo& cargo, Basis basis) {
  // A sweep that found no producer to forget leaves nothing to replay.
  const bool says_anything = record.ByteSizeLong() > Naming(record.incarnation()).ByteSizeLong();
  if (cluster_ != nullptr) {
    if (!says_anything) return absl::OkStatus();
    basis.read_at = basis.read_at.value_or(version());
    order_.unlock();
    absl::Status status = cluster_->CommitRecord(record, cargo, basis);
    order_.lock();
    return status;
  }
  std::vector<Fragment> changes;
  HEADCOUNT_TRY(Apply(record, cargo, false, log_ != nullptr ? &changes : nullptr));
  if (log_ == nullptr) return absl::OkStatus();
  NameSegments(cargo.segments, record);
  if (says_anything || !cargo.segments.empty() || !changes.empty()) {
    log_->Append(Entry{record.SerializeAsString(), std::move(changes)}, nullptr);
  }
  return absl::OkStatus();
}

void Catalog::NameSegments(const Segments& segments, internal::Record& record) {
  if (segments.empty()) return;
  HeldFiles held;
  for (const auto& segment : segments) StoreSegment(*segment, record, held);
  log_->Hold(held);
}

void Catalog::CommitBatches(internal::Record& record, std::vector<Fragment> changes,
                            const Segments& segments, Log::Committed committed) {
  // It has only segments, positions, keys and a freeze, for a counter that its maker found under
  // the order.
  if (!Apply(record, {.segments = segments}, false, nullptr).ok()) std::abort();
  if (log_ == nullptr) return committed(true);
  NameSegments(segments, record);
  log_->Append(Entry{record.SerializeAsString(), std::move(changes)}, std::move(committed));
}

absl::Status Catalog::AwaitDurable(const Interrupted& interrupted) {
  if (log_ == nullptr) return absl::OkStatus();
  const auto promise = std::make_shared<std::promise<bool>>();
  std::future<bool> is_durable = promise->get_future();
  {
    const std::lock_guard lock(order_);
    log_->Append(std::nullopt, [promise](bool done) { promise->set_value(done); });
  }
  while (is_durable.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    if (interrupted) HEADCOUNT_TRY(interrupted());
    HEADCOUNT_TRY(DiskProblem());
  }
  return is_durable.get() ? absl::OkStatus() : absl::UnavailableError("the server is stopping");
}

void Catalog::ForgetRepliesBefore(int64_t time) {
  if (cluster_ == nullptr) return ApplyForgetting(time);
  {
    const std::shared_lock lock(mutex_);
    if (replies_.empty() || replies_.begin()->first >= time - kReplySlackSeconds) return;
  }
  internal::Step step;
  step.set_forget_replies_before(time);
  cluster_->CommitOne({std::move(step)}).IgnoreError();
}

}  // namespace headcount::server
