#include "server/catalog/catalog.h"

#include "common/id.h"
#include "common/status.h"
#include "server/convert.h"

namespace headcount::server {
namespace {

constexpr int kItemsPerRecord = 4096;
// The log tries again five times a second.
constexpr std::chrono::seconds kRoomPatience(2);

// A shard of a replica set would answer with a part of the data, and never say so.
absl::Status CheckIsWhole(const internal::Membership& membership, uint64_t store) {
  if (std::ranges::count(membership.forgotten(), store) > 0) {
    return absl::FailedPreconditionError(
        "it was a replica of a 0.1.0 set that has since forgotten it, and given up its data");
  }
  if (membership.roster_size() <= 1) return absl::OkStatus();
  return Error(absl::StatusCode::kFailedPrecondition,
               "it is one of the {} replicas of a 0.1.0 set, and holds only a part of their data; "
               "make them one store with headcountd --adopt",
               membership.roster_size());
}

absl::StatusOr<Absorbed> ApplyToCells(Table& table, const internal::Record& record,
                                      std::span<const Fragment> cells, bool is_replay,
                                      std::vector<Fragment>* changes) {
  HEADCOUNT_ASSIGN(const Selection erased, FromProto(record.erase(), 0, 0));
  if (cells.empty()) {
    HEADCOUNT_ASSIGN(const uint64_t removed, table.Erase(erased));
    return Absorbed{.removed = removed};
  }
  return table.Absorb(cells,
                      {.absolute_totals = is_replay,
                       .ignore_limits = is_replay,
                       .replace = record.has_erase() ? &erased : nullptr},
                      changes);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Catalog>> Catalog::Open(Engine& engine, const Clock& clock,
                                                       std::unique_ptr<Directory> directory) {
  std::unique_ptr<Catalog> catalog(new Catalog(engine, clock));
  catalog->store_ = NewId();
  if (directory == nullptr) return catalog;
  internal::Membership membership;
  const auto replay = [&](const Entry& entry) {
    internal::Record record;
    if (!record.ParseFromString(entry.record)) return absl::DataLossError("a record is unreadable");
    if (record.has_membership()) membership = record.membership();
    absl::Status status = catalog->Apply(record, entry.fragments, true, nullptr);
    return absl::IsNotFound(status) ? absl::DataLossError("a record names no counter") : status;
  };
  const auto accept = [&](uint64_t store) { return CheckIsWhole(membership, store); };
  HEADCOUNT_ASSIGN(catalog->log_, Log::Open(std::move(directory), {replay, accept}));
  catalog->store_ = catalog->log_->inventory().store;
  return catalog;
}

absl::StatusOr<std::shared_ptr<Counter>> Catalog::Find(std::string_view name,
                                                       uint64_t incarnation) const {
  const std::shared_lock lock(mutex_);
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) {
    return Error(absl::StatusCode::kNotFound, "there is no counter {}", Quoted(name));
  }
  if (incarnation == 0 || incarnation == found->second->incarnation) return found->second;
  return Error(absl::StatusCode::kNotFound, "the counter {} was dropped; another now has its name",
               Quoted(name));
}

absl::StatusOr<std::shared_ptr<Counter>> Catalog::Find(uint64_t incarnation) const {
  const std::shared_lock lock(mutex_);
  const auto found = by_incarnation_.find(incarnation);
  if (found == by_incarnation_.end()) return absl::NotFoundError("the counter was dropped");
  return found->second;
}

std::vector<std::shared_ptr<Counter>> Catalog::counters() const {
  const std::shared_lock lock(mutex_);
  std::vector<std::shared_ptr<Counter>> all;
  all.reserve(by_name_.size());
  for (const auto& [name, counter] : by_name_) all.push_back(counter);
  return all;
}

size_t Catalog::counter_count() const {
  const std::shared_lock lock(mutex_);
  return by_name_.size();
}

std::optional<internal::Reply> Catalog::FindReply(const std::string& key) const {
  const std::shared_lock lock(mutex_);
  const auto found = replies_by_key_.find(key);
  return found == replies_by_key_.end() ? std::nullopt : std::optional(*found->second);
}

size_t Catalog::reply_count() const {
  const std::shared_lock lock(mutex_);
  return replies_.size();
}

absl::Status Catalog::Writable() const {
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

absl::Status Catalog::Commit(internal::Record& record, std::span<const Fragment> cells) {
  std::vector<Fragment> changes;
  HEADCOUNT_TRY(Apply(record, cells, false, log_ != nullptr ? &changes : nullptr));
  // An expiry that found nothing to remove leaves nothing to replay.
  const bool is_empty = record.ByteSizeLong() == Naming(record.incarnation()).ByteSizeLong();
  if (log_ != nullptr && !(is_empty && changes.empty())) {
    log_->Append(Entry{record.SerializeAsString(), std::move(changes)}, nullptr);
  }
  return absl::OkStatus();
}

void Catalog::CommitBatches(internal::Record& record, std::vector<Fragment> changes,
                            Log::Committed committed) {
  // It has only positions, for a counter that its maker found under the order.
  if (!Apply(record, {}, false, nullptr).ok()) std::abort();
  if (log_ == nullptr) return committed(true);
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

absl::Status Catalog::Apply(internal::Record& record, std::span<const Fragment> cells,
                            bool is_replay, std::vector<Fragment>* changes) {
  std::shared_ptr<Counter> counter;
  if (record.has_counter() || record.incarnation() != 0) {
    HEADCOUNT_ASSIGN(counter, CounterOf(record));
  } else if (record.has_erase() || record.drop() || !record.producers().empty() || !cells.empty()) {
    return absl::NotFoundError("the record names no counter");
  }
  if (record.has_erase() || !cells.empty()) {
    HEADCOUNT_ASSIGN(const Absorbed absorbed,
                     ApplyToCells(*counter->table, record, cells, is_replay, changes));
    if (absorbed.removed == 0 && !is_replay) record.clear_erase();
    if (!record.replies().empty() && !is_replay) {
      v1::ChangeResponse& reply = *record.mutable_replies(0)->mutable_cells();
      reply.set_cells_written(absorbed.written);
      reply.set_cells_removed(absorbed.removed);
    }
  }

  // Nothing below can fail.
  if (record.has_counter()) ApplySettings(counter, record.counter());
  for (const auto& producer : record.producers()) ApplyProducer(*counter, producer);
  if (record.has_erase() || record.drop()) has_removals_ = true;
  const std::lock_guard lock(mutex_);
  if (record.drop()) {
    counter->is_dropped = true;
    producer_count_ -= counter->producers.size();
    by_name_.erase(counter->name);
    by_incarnation_.erase(counter->incarnation);
  }
  for (const internal::Reply& reply : record.replies()) {
    if (reply.key().empty()) continue;
    replies_by_key_[reply.key()] = &replies_.emplace(reply.time(), reply)->second;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Counter>> Catalog::CounterOf(const internal::Record& record) const {
  if (!record.has_counter()) return Find(record.incarnation());
  const v1::Counter& given = record.counter().counter();
  if (auto found = Find(given.incarnation()); found.ok()) return found;
  HEADCOUNT_ASSIGN(const Schema schema, FromProto(given.schema()));
  HEADCOUNT_ASSIGN(auto table, engine_.NewTable(schema));
  return std::shared_ptr<Counter>(new Counter{given.name(), given.incarnation(), std::move(table)});
}

void Catalog::ApplySettings(const std::shared_ptr<Counter>& counter,
                            const internal::StoredCounter& stored) {
  const v1::Counter& given = stored.counter();
  if (stored.has_expired_before()) counter->watermark = stored.expired_before();
  counter->retain_seconds = given.retain_seconds();
  counter->memory_limit = given.memory_limit();
  counter->table->SetMemoryLimit(given.memory_limit());
  const std::lock_guard lock(mutex_);
  by_name_[counter->name] = by_incarnation_[counter->incarnation] = counter;
}

void Catalog::ApplyProducer(Counter& counter, const internal::StoredProducer& stored) {
  Producer& producer = counter.producers[stored.id()];
  if (!stored.name().empty()) {
    producer.name = stored.name();
    producer.input = stored.input();
    counter.producer_ids[producer.name] = stored.id();
  }
  for (const v1::Range& range : stored.applied()) {
    producer.applied.Add({range.first(), range.end()});
  }
  producer.last_used = std::max(producer.last_used, stored.last_used());
  if (stored.has_temporary()) producer.is_temporary = stored.temporary();
  if (!stored.applied().empty() && stored.checksums().empty()) producer.has_checksums = false;
  if (producer.has_checksums) AddChecksums(stored.checksums(), producer.checksums);
  producer.skipped.expired += stored.skipped_expired();
  producer.skipped.future += stored.skipped_future();
  if (stored.closed()) {
    counter.producer_ids.erase(producer.name);
    counter.producers.erase(stored.id());
  }
  producer_count_ +=
      counter.producers.size() - counter.producer_count.exchange(counter.producers.size());
}

std::vector<internal::Record> Catalog::Records() const {
  std::vector<internal::Record> records;
  for (const auto& counter : counters()) {
    *records.emplace_back(Naming(counter->incarnation)).mutable_counter() = Stored(*counter);
    for (const auto& [id, producer] : counter->producers) {
      if (records.back().producers_size() == kItemsPerRecord) {
        records.push_back(Naming(counter->incarnation));
      }
      internal::StoredProducer& stored = *records.back().add_producers();
      StoreProgress(id, producer, stored);
      stored.set_name(producer.name);
      stored.set_input(producer.input);
      stored.set_temporary(producer.is_temporary);
    }
  }
  const std::shared_lock lock(mutex_);
  records.emplace_back();
  for (const auto& [time, reply] : replies_) {
    if (records.back().replies_size() == kItemsPerRecord) records.emplace_back();
    *records.back().add_replies() = reply;
  }
  return records;
}

void Catalog::ForgetRepliesBefore(int64_t time) {
  const std::lock_guard lock(mutex_);
  for (auto old = replies_.begin(); old != replies_.end() && old->first < time;
       old = replies_.erase(old)) {
    const auto found = replies_by_key_.find(old->second.key());
    if (found != replies_by_key_.end() && found->second == &old->second) {
      replies_by_key_.erase(found);
    }
  }
}

internal::Record Naming(uint64_t incarnation) {
  internal::Record record;
  record.set_incarnation(incarnation);
  return record;
}

internal::StoredCounter Stored(const Counter& counter) {
  internal::StoredCounter stored;
  v1::Counter& to = *stored.mutable_counter();
  to.set_name(counter.name);
  *to.mutable_schema() = ToProto(counter.schema());
  to.set_retain_seconds(counter.retain_seconds);
  to.set_memory_limit(counter.memory_limit);
  to.set_incarnation(counter.incarnation);
  if (counter.watermark != Span().start) stored.set_expired_before(counter.watermark);
  return stored;
}

void StoreProgress(uint64_t id, const Producer& producer, internal::StoredProducer& to) {
  to.set_id(id);
  to.set_last_used(producer.last_used);
  to.set_skipped_expired(producer.skipped.expired);
  to.set_skipped_future(producer.skipped.future);
  AddRanges(producer.applied.Within(), *to.mutable_applied());
  if (!producer.has_checksums) return;
  to.mutable_checksums()->Add(producer.checksums.begin(), producer.checksums.end());
}

v1::Counter Describe(const Counter& counter) {
  v1::Counter described = Stored(counter).counter();
  const TableUsage usage = counter.table->usage();
  described.mutable_usage()->set_sparse_cells(usage.cells - usage.dense_cells);
  described.mutable_usage()->set_dense_cells(usage.dense_cells);
  described.mutable_usage()->set_bytes(usage.bytes);
  described.mutable_usage()->set_producers(counter.producer_count);
  return described;
}

void AddRanges(const std::vector<Positions>& ranges,
               google::protobuf::RepeatedPtrField<v1::Range>& to) {
  for (const Positions& range : ranges) {
    v1::Range& added = *to.Add();
    added.set_first(range.first);
    added.set_end(range.end);
  }
}

}  // namespace headcount::server
