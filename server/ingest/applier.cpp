#include "server/ingest/applier.h"

#include <spdlog/spdlog.h>

#include "common/status.h"
#include "server/catalog/producers.h"
#include "server/limits.h"

namespace headcount::server {
namespace {

// Each answer is a write to a socket, so many are spread over threads.
constexpr size_t kAnswersPerTask = 16;

// The watermark may have moved since the batch was checked.
void SkipNewlyExpired(CheckedBatch& checked) {
  Batch& batch = checked.batch;
  if (batch.oldest >= checked.counter->watermark) return;
  batch.oldest = checked.counter->watermark;
  Tally(Inspect(checked.counter->schema(), batch).value_or(Skipped()), batch.rows(), checked.ack);
}

void MarkAsRepeat(v1::Ack& ack) {
  ack.clear_counted();
  ack.set_repeat(true);
}

// These two are false if the ack is now settled without applying the batch.

bool HasNewKey(CheckedBatch& checked, BatchKey key, size_t keys) {
  const std::optional<BatchKey> used = checked.counter->batch_keys.Find(key);
  if (!used && keys < kMaxBatchKeys) return true;
  if (!used) {
    Refuse(Error(absl::StatusCode::kResourceExhausted,
                 "a server remembers at most {} idempotency keys, each for an hour; send fewer "
                 "and larger batches",
                 kMaxBatchKeys),
           checked.ack);
  } else if (used->rows != key.rows) {
    Refuse(absl::FailedPreconditionError(
               "the idempotency key was used within the last hour for other rows"),
           checked.ack);
  } else {
    MarkAsRepeat(checked.ack);
  }
  return false;
}

bool IsNew(CheckedBatch& checked, const Catalog& catalog) {
  if (checked.key) return HasNewKey(checked, *checked.key, catalog.batch_key_count());
  if (checked.producer == 0) return true;
  const absl::StatusOr<const Producer*> producer = FindProducer(*checked.counter, checked.producer);
  if (!producer.ok()) {
    Refuse(producer.status(), checked.ack);
    return false;
  }
  const RangeSet& applied = (*producer)->applied;
  const auto [first, end] = checked.positions;
  const std::vector<Positions> seen = applied.Within(checked.positions);
  if (seen.empty()) {
    if (applied.size() < kMaxProducerRanges ||
        !applied.Within({first - (first > 0 ? 1 : 0), std::max(end, end + 1)}).empty()) {
      return true;
    }
    Refuse(Error(absl::StatusCode::kResourceExhausted,
                 "positions: a producer has at most {} separate ranges; let each batch's positions "
                 "begin where the last one's ended",
                 kMaxProducerRanges),
           checked.ack);
  } else if (seen.front() == checked.positions) {
    MarkAsRepeat(checked.ack);
  } else {
    Refuse(absl::AbortedError("positions: some were applied before; send only the others"),
           checked.ack);
    AddRanges(seen, *checked.ack.mutable_applied());
  }
  return false;
}

// Each counter's keep their order. A batch is slow to move, so each moves once.
void GatherByCounter(std::vector<CheckedBatch>& batches) {
  std::vector<std::pair<const Counter*, size_t>> order;
  order.reserve(batches.size());
  for (const CheckedBatch& checked : batches)
    order.emplace_back(checked.counter.get(), order.size());
  if (std::ranges::is_sorted(order)) return;
  std::ranges::sort(order);
  std::vector<CheckedBatch> gathered;
  gathered.reserve(batches.size());
  for (const auto& [counter, place] : order) gathered.push_back(std::move(batches[place]));
  batches = std::move(gathered);
}

}  // namespace

void Applier::Apply(std::vector<CheckedBatch> batches, Staging* staging) {
  GatherByCounter(batches);
  Shortage shortage;
  for (Batches rest = batches; !rest.empty();) {
    const std::shared_ptr<Counter> own = rest.front().counter;
    const size_t taken =
        ApplyGroup(rest.first(std::min(rest.size(), shortage.most_batches)), staging, shortage);
    rest = rest.subspan(taken);
    if (taken > 0) {
      shortage.refuses = false;
      if (!rest.empty() && rest.front().counter != own) shortage = {};
      continue;
    }
    // First room is made, then fewer batches are tried, and only a lone one is refused.
    const absl::StatusOr<bool> has_freed = MakeRoom(own);
    shortage.problem = has_freed.status();
    if (has_freed.value_or(false)) continue;
    shortage.refuses = shortage.most_batches == 1;
    shortage.most_batches = std::max<size_t>(std::min(rest.size(), shortage.most_batches) / 4, 1);
  }
}

Applier::Group Applier::Choose(Batches batches, absl::Status writable,
                               const absl::Status& admitted) const {
  const std::shared_ptr<Counter>& counter = batches.front().counter;
  if (counter->is_dropped) writable = absl::NotFoundError("the counter was dropped");
  Group group;
  absl::flat_hash_map<uint64_t, RangeSet> claimed;
  absl::flat_hash_set<BatchKey> keys;
  size_t& count = group.count;
  for (size_t rows = 0; count < batches.size() && batches[count].counter == counter; ++count) {
    CheckedBatch& checked = batches[count];
    if (rows > 0 && rows + checked.batch.rows() > catalog_.engine().info().apply_rows) break;
    // What becomes of a retry depends on what becomes of its original.
    if (checked.producer != 0 && !claimed[checked.producer].Within(checked.positions).empty())
      break;
    if (checked.key && !keys.insert(*checked.key).second) break;
    if (checked.ack.code() != 0) continue;  // Refused on an earlier try.
    if (!writable.ok()) Refuse(writable, checked.ack);
    if (!writable.ok() || !IsNew(checked, catalog_)) continue;
    if (!admitted.ok()) {
      Refuse(admitted, checked.ack);
      continue;
    }
    SkipNewlyExpired(checked);
    if (checked.producer != 0) claimed[checked.producer].Add(checked.positions);
    group.fresh.push_back(&checked);
    rows += checked.batch.rows();
  }
  return group;
}

std::vector<Batch> Applier::Group::FreshBatches() const {
  std::vector<Batch> batches;
  batches.reserve(fresh.size());
  for (const CheckedBatch* checked : fresh) batches.push_back(checked->batch);
  return batches;
}

size_t Applier::Group::fresh_rows() const {
  size_t rows = 0;
  for (const CheckedBatch* checked : fresh) rows += checked->batch.rows();
  return rows;
}

bool Applier::Bypasses(const Group& group) const {
  Engine& engine = catalog_.engine();
  // A GPU fills its hot table faster than the host packs segments, which it then does meanwhile.
  if (group.fresh_rows() < large_rows() || engine.info().backend != Backend::kCpu) return false;
  // Only a hot table works out beforehand whether a change fits a limit.
  const Counter& counter = *group.fresh.front()->counter;
  const bool is_near_limit =
      !catalog_.is_durable() && engine.budget().state() > engine.budget().state_limit() / 2;
  return counter.bypass.is_open() && counter.memory_limit == 0 && counter.disk_limit == 0 &&
         !is_near_limit && !flusher_.compactor().IsBehind(counter);
}

std::optional<Segments> Applier::Write(const Group& group, Staging* staging, SegmentOutput* output,
                                       bool finishes) {
  Counter& counter = *group.fresh.front()->counter;
  absl::StatusOr<Segments> written = counter.table->WriteRows(
      group.FreshBatches(), staging, {counter.partition_seconds(), output});
  if (output != nullptr && !written.ok()) output->Abandon();
  absl::Status status = written.status();
  if (status.ok() && output != nullptr && finishes) status = output->Finish();
  counter.bypass.NoteWritten(group.fresh_rows(), status.ok() ? written->size() : 0);
  if (status.ok()) return *std::move(written);
  spdlog::warn("cannot write a backfill of {} as segments: {}", counter.name, Message(status));
  return std::nullopt;
}

bool Applier::Add(Group& group, Table& table, Staging* staging, const Shortage& shortage,
                  std::vector<Fragment>* changes) const {
  if (group.fresh.empty()) return true;
  const size_t rows = group.fresh_rows();
  const uint64_t cells = rows >= large_rows() ? table.usage().hot_cells : 0;
  const absl::Status added = table.AddInspected(group.FreshBatches(), staging, changes);
  if (added.ok() && cells >= 2 * large_rows()) {
    const uint64_t now = table.usage().hot_cells;
    // Whatever the memory limit, a hot table holds about twice as many cells as a group has rows. A
    // cluster's lasts only for one load.
    const size_t most =
        catalog_.cluster() != nullptr ? cells : 2 * catalog_.engine().info().apply_rows;
    const double fullness = static_cast<double>(cells) / static_cast<double>(most);
    group.fresh.front()->counter->bypass.NoteAdded(rows, now - std::min(now, cells), fullness);
  }
  if (added.ok()) return true;
  if (absl::IsResourceExhausted(added) && !shortage.refuses) return false;
  for (CheckedBatch* one : std::exchange(group.fresh, {})) {
    Refuse(shortage.problem.ok() ? added : shortage.problem, one->ack);
  }
  return true;
}

void Applier::Progress::Add(const CheckedBatch& checked) {
  if (checked.key) keys_.Add(*checked.key, checked.batch.now / 60);
  if (checked.producer == 0) return;
  Producer& producer = added_[checked.producer];
  producer.applied.Add(checked.positions);
  producer.last_used = checked.batch.now;
  producer.has_checksums &= !checked.ack.checksums().empty();
  AddChecksums(checked.ack.checksums(), producer.checksums);
  producer.skipped.expired += checked.ack.skipped_expired();
  producer.skipped.future += checked.ack.skipped_future();
}

bool Applier::Progress::Overlaps(const CheckedBatch& checked) const {
  if (checked.key) return keys_.Find(*checked.key).has_value();
  const auto found = added_.find(checked.producer);
  return found != added_.end() && !found->second.applied.Within(checked.positions).empty();
}

void Applier::Progress::Store(internal::Record& record) const {
  for (const auto& [id, producer] : added_) StoreProgress(id, producer, *record.add_producers());
  keys_.Store([&] -> internal::Record& { return record; });
}

Log::Committed Applier::Answering(Batches batches, SteadyClock::time_point start) {
  using Answers = std::vector<std::pair<std::unique_ptr<IncomingBatch>, v1::Ack>>;
  const auto answers = std::make_shared<Answers>();
  answers->reserve(batches.size());
  for (CheckedBatch& checked : batches) {
    answers->emplace_back(std::move(checked.incoming), std::move(checked.ack));
  }
  return [this, answers, start](bool is_durable) {
    metrics_.commit_seconds.Observe(SecondsSince(start));
    for (size_t first = 0; first < answers->size(); first += kAnswersPerTask) {
      workers_.Post([answers, first, is_durable] {
        for (auto& [incoming, ack] : std::span(*answers).subspan(
                 first, std::min(kAnswersPerTask, answers->size() - first))) {
          is_durable ? incoming->Answer(std::move(ack)) : incoming->Abandon();
        }
      });
    }
  };
}

}  // namespace headcount::server
