#include "server/catalog/catalog.h"

#include "common/status.h"
#include "server/catalog/rollups.h"
#include "server/convert.h"

namespace headcount::server {
namespace {

absl::Status ApplyToCells(Table& table, const internal::Record& record, const Cargo& cargo,
                          bool is_replay, std::vector<Fragment>* changes) {
  if (record.has_erase()) {
    HEADCOUNT_ASSIGN(const Selection erased, FromProto(record.erase(), 0, 0));
    HEADCOUNT_TRY(table.Replace(&erased, cargo.segments));
  } else if (!cargo.segments.empty()) {
    table.ChangeHistory([&](History& history) { history.Add(cargo.segments); });
  }
  if (cargo.fragments.empty()) return absl::OkStatus();
  // Only release 0.1.0 wrote both in one record, so a refusal here leaves nothing half done.
  if (!is_replay) return table.Absorb(cargo.fragments, {}, changes).status();
  for (const Fragment& fragment : cargo.fragments) {
    HEADCOUNT_TRY(
        table.Absorb({&fragment, 1}, {.absolute_totals = true, .ignore_limits = true}, nullptr)
            .status());
  }
  return absl::OkStatus();
}

}  // namespace

// A record that does this changes no cells, and its maker has checked the schema.
absl::Status AddDimensions(Table& table, const v1::Schema& schema) {
  for (int d = static_cast<int>(table.schema().dimensions.size()); d < schema.dimensions_size();
       ++d) {
    HEADCOUNT_TRY(table.AddDimension(FromProto(schema.dimensions(d))));
  }
  return absl::OkStatus();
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

absl::Status Catalog::ApplyUnlogged(const internal::Record& record, const Cargo& cargo) {
  return Apply(record, cargo, false, nullptr);
}

absl::Status Catalog::Apply(const internal::Record& record, const Cargo& cargo, bool is_replay,
                            std::vector<Fragment>* changes) {
  std::shared_ptr<Counter> counter;
  if (record.has_counter() || record.incarnation() != 0) {
    HEADCOUNT_ASSIGN(counter, CounterOf(record, cargo.table));
    HEADCOUNT_TRY(AddDimensions(*counter->table, record.counter().counter().schema()));
    HEADCOUNT_TRY(ApplyToCells(*counter->table, record, cargo, is_replay, changes));
  } else if (record.has_erase() || record.drop() || !record.producers().empty() ||
             !record.keys().empty() || !cargo.fragments.empty()) {
    return absl::NotFoundError("the record names no counter");
  }

  // Nothing below can fail.
  if (record.has_counter()) ApplySettings(counter, record.counter());
  for (const auto& producer : record.producers()) ApplyProducer(*counter, producer);
  if (counter != nullptr) ApplyKeys(*counter, record);
  if (record.freeze()) {
    for (const auto& frozen : counter != nullptr ? std::vector{counter} : counters()) {
      frozen->has_removals = false;
      frozen->table->Freeze();
    }
  }
  if (record.has_erase()) counter->has_removals = true;
  if (record.has_erase() || record.drop()) has_removals_ = true;
  adopted_.insert(adopted_.end(), record.adopted().begin(), record.adopted().end());
  const std::lock_guard lock(mutex_);
  if (record.drop()) {
    counter->is_dropped = true;
    producer_count_ -= counter->producers.size();
    batch_key_count_ -= counter->batch_keys.size();
    by_name_.erase(counter->name);
    by_incarnation_.erase(counter->incarnation);
  }
  for (const internal::Reply& reply : record.replies()) {
    if (reply.key().empty()) continue;
    replies_by_key_[reply.key()] = &replies_.emplace(reply.time(), reply)->second;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Counter>> Catalog::CounterOf(const internal::Record& record,
                                                            std::shared_ptr<Table> table) const {
  if (!record.has_counter()) return Find(record.incarnation());
  const v1::Counter& given = record.counter().counter();
  if (auto found = Find(given.incarnation()); found.ok()) return found;
  if (table == nullptr) {
    HEADCOUNT_ASSIGN(const Schema schema, FromProto(given.schema()));
    HEADCOUNT_ASSIGN(table, engine_.NewTable(schema));
  }
  return std::shared_ptr<Counter>(new Counter{given.name(), given.incarnation(), std::move(table)});
}

void Catalog::ApplySettings(const std::shared_ptr<Counter>& counter,
                            const internal::StoredCounter& stored) {
  const v1::Counter& given = stored.counter();
  if (stored.has_expired_before() && stored.expired_before() != counter->watermark) {
    if (counter->table->usage().cells > 0) has_removals_ = counter->has_removals = true;
    counter->watermark = stored.expired_before();
  }
  counter->table->ChangeHistory([&](History& history) {
    history.watermark = counter->watermark;
    history.windows = std::make_shared<Windows>(WindowsOf(stored));
  });
  counter->retain_seconds = given.retain_seconds();
  counter->has_rollups = !given.rollups().empty();
  counter->memory_limit = given.memory_limit();
  counter->disk_limit = given.has_disk_limit() ? given.disk_limit() : given.memory_limit();
  counter->table->SetMemoryLimit(given.memory_limit());
  const auto settings = std::make_shared<internal::StoredCounter>(stored);
  settings->mutable_counter()->set_disk_limit(counter->disk_limit);
  settings->mutable_counter()->clear_usage();
  counter->settings = settings;
  const std::lock_guard lock(mutex_);
  by_name_[counter->name] = by_incarnation_[counter->incarnation] = counter;
}

void Catalog::ApplyProducer(Counter& counter, const internal::StoredProducer& stored) {
  Producer& producer = counter.producers[stored.id()];
  if (producer.input.empty()) producer.input = stored.input();
  if (!stored.name().empty()) {
    producer.name = stored.name();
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

void Catalog::ApplyKeys(Counter& counter, const internal::Record& record) {
  const size_t before = counter.batch_keys.size();
  counter.batch_keys.Apply(record);
  batch_key_count_ += counter.batch_keys.size() - before;
  counter.first_minute_of_keys = counter.batch_keys.first_minute().value_or(INT64_MAX);
}

std::vector<internal::Record> Catalog::Records() const {
  std::vector<internal::Record> records;
  for (const auto& counter : counters()) AppendRecords(*counter, records);
  const std::shared_lock lock(mutex_);
  records.emplace_back().mutable_adopted()->Add(adopted_.begin(), adopted_.end());
  for (const auto& [time, reply] : replies_) {
    if (records.back().replies_size() == kItemsPerRecord) records.emplace_back();
    *records.back().add_replies() = reply;
  }
  return records;
}

void Catalog::ForgetAllButCounters() {
  internal::Record no_keys;
  no_keys.set_forget_keys_before(INT64_MAX);
  for (const auto& counter : counters()) {
    ApplyKeys(*counter, no_keys);
    counter->producers.clear();
    counter->producer_ids.clear();
    counter->producer_count = 0;
  }
  producer_count_ = 0;
  adopted_.clear();
  ApplyForgetting(INT64_MAX);
}

void Catalog::ApplyForgetting(int64_t time) {
  const std::lock_guard lock(mutex_);
  for (auto old = replies_.begin(); old != replies_.end() && old->first < time;
       old = replies_.erase(old)) {
    const auto found = replies_by_key_.find(old->second.key());
    if (found != replies_by_key_.end() && found->second == &old->second) {
      replies_by_key_.erase(found);
    }
  }
}

}  // namespace headcount::server
