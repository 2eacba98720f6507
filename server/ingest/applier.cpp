#include "server/ingest/applier.h"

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

}  // namespace

void Applier::Apply(std::vector<CheckedBatch> batches, Staging& staging) {
  const auto counter = [](const CheckedBatch& checked) { return checked.counter.get(); };
  if (!std::ranges::is_sorted(batches, {}, counter)) {
    std::ranges::stable_sort(batches, {}, counter);
  }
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
    const absl::StatusOr<bool> has_freed = flusher_.MakeRoom(own);
    shortage.problem = has_freed.status();
    if (has_freed.value_or(false)) continue;
    shortage.refuses = shortage.most_batches == 1;
    shortage.most_batches = std::max<size_t>(std::min(rest.size(), shortage.most_batches) / 4, 1);
  }
}

size_t Applier::ApplyGroup(Batches batches, Staging& staging, const Shortage& shortage) {
  const std::shared_ptr<Counter> counter = batches.front().counter;
  const absl::Status admitted = flusher_.Admit(counter);
  const SteadyClock::time_point start = SteadyClock::now();
  const std::lock_guard lock(catalog_.order());
  absl::Status status = catalog_.Writable();
  if (counter->is_dropped) status = absl::NotFoundError("the counter was dropped");

  std::vector<CheckedBatch*> fresh;
  absl::flat_hash_map<uint64_t, RangeSet> claimed;
  size_t count = 0;
  for (size_t rows = 0; count < batches.size() && batches[count].counter == counter; ++count) {
    CheckedBatch& checked = batches[count];
    if (rows > 0 && rows + checked.batch.rows() > catalog_.engine().info().apply_rows) break;
    // What becomes of a retry depends on what becomes of its original.
    if (checked.producer != 0 && !claimed[checked.producer].Within(checked.positions).empty())
      break;
    if (checked.ack.code() != 0) continue;  // Refused on an earlier try.
    if (!status.ok()) Refuse(status, checked.ack);
    if (!status.ok() || !IsNew(checked)) continue;
    if (!admitted.ok()) {
      Refuse(admitted, checked.ack);
      continue;
    }
    SkipNewlyExpired(checked);
    if (checked.producer != 0) claimed[checked.producer].Add(checked.positions);
    fresh.push_back(&checked);
    rows += checked.batch.rows();
  }

  internal::Record record = Naming(counter->incarnation);
  std::vector<Fragment> changes;
  const absl::Status added =
      Add(fresh, staging, record, catalog_.log() != nullptr ? &changes : nullptr);
  if (absl::IsResourceExhausted(added) && !shortage.refuses) return 0;
  if (!added.ok()) {
    for (CheckedBatch* one : fresh)
      Refuse(shortage.problem.ok() ? added : shortage.problem, one->ack);
  } else if (!fresh.empty()) {
    ++counter->writes;
    counter->last_written = catalog_.clock().Monotonic();
    record.set_freeze(flusher_.IsFull(*counter));
  }
  metrics_.compute_seconds.Observe(SecondsSince(start));

  Log::Committed answer = Answering(batches.first(count));
  if (!changes.empty() || record.producers_size() > 0 || record.freeze()) {
    catalog_.CommitBatches(record, std::move(changes), std::move(answer));
    if (record.freeze()) flusher_.Wake();
  } else if (catalog_.log() != nullptr && status.ok()) {
    catalog_.log()->Append(std::nullopt, std::move(answer));  // After any originals.
  } else {
    answer(true);
  }
  return count;
}

bool Applier::IsNew(CheckedBatch& checked) const {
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
    checked.ack.clear_counted();
    checked.ack.set_repeat(true);
  } else {
    Refuse(absl::AbortedError("positions: some were applied before; send only the others"),
           checked.ack);
    AddRanges(seen, *checked.ack.mutable_applied());
  }
  return false;
}

absl::Status Applier::Add(std::span<CheckedBatch* const> fresh, Staging& staging,
                          internal::Record& record, std::vector<Fragment>* changes) {
  if (fresh.empty()) return absl::OkStatus();
  std::vector<Batch> batches;
  batches.reserve(fresh.size());
  for (const CheckedBatch* checked : fresh) batches.push_back(checked->batch);
  HEADCOUNT_TRY(fresh[0]->counter->table->AddInspected(batches, &staging, changes));

  absl::flat_hash_map<uint64_t, Producer> added;
  for (const CheckedBatch* checked : fresh) {
    if (checked->producer == 0) continue;
    Producer& producer = added[checked->producer];
    producer.applied.Add(checked->positions);
    producer.has_checksums &= !checked->ack.checksums().empty();
    AddChecksums(checked->ack.checksums(), producer.checksums);
    producer.skipped.expired += checked->ack.skipped_expired();
    producer.skipped.future += checked->ack.skipped_future();
  }
  for (auto& [id, producer] : added) {
    producer.last_used = batches.back().now;
    StoreProgress(id, producer, *record.add_producers());
  }
  return absl::OkStatus();
}

Log::Committed Applier::Answering(Batches batches) {
  using Answers = std::vector<std::pair<std::unique_ptr<IncomingBatch>, v1::Ack>>;
  const auto answers = std::make_shared<Answers>();
  answers->reserve(batches.size());
  for (CheckedBatch& checked : batches) {
    answers->emplace_back(std::move(checked.incoming), std::move(checked.ack));
  }
  return [this, answers, start = SteadyClock::now()](bool is_durable) {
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
