#include "server/ingest/local_applier.h"

namespace headcount::server {

void LocalApplier::Rest(bool /*has_more*/) {
  if (catalog_.log() != nullptr) catalog_.log()->AwaitRoom();
}

size_t LocalApplier::ApplyGroup(Batches batches, Staging* staging, const Shortage& shortage) {
  const std::shared_ptr<Counter> counter = batches.front().counter;
  const absl::Status admitted = flusher_.Admit(counter);
  const SteadyClock::time_point start = SteadyClock::now();
  const std::lock_guard lock(catalog_.order());
  const absl::Status writable = catalog_.Writable();
  Group group = Choose(batches, writable, admitted);
  std::vector<Fragment> changes;
  std::optional<Segments> segments;
  if (Bypasses(group)) segments = Write(group, staging, catalog_.NewOutput().get(), true);
  if (!segments && !Add(group, *counter->table, staging, shortage,
                        catalog_.log() != nullptr ? &changes : nullptr)) {
    return 0;
  }

  internal::Record record = Naming(counter->incarnation);
  if (!group.fresh.empty()) {
    Progress progress;
    for (const CheckedBatch* checked : group.fresh) progress.Add(*checked);
    progress.Store(record);
    ++counter->writes;
    counter->last_written = catalog_.clock().Monotonic();
    record.set_freeze(flusher_.IsFull(*counter));
  }
  metrics_.compute_seconds.Observe(SecondsSince(start));

  Log::Committed answer = Answering(batches.first(group.count));
  if (segments || !changes.empty() || record.producers_size() + record.keys_size() > 0 ||
      record.freeze()) {
    catalog_.CommitBatches(record, std::move(changes), segments.value_or({}), std::move(answer));
    if (record.freeze()) flusher_.Wake();
  } else if (catalog_.log() != nullptr && writable.ok() && !counter->is_dropped) {
    catalog_.log()->Append(std::nullopt, std::move(answer));  // After any originals.
  } else {
    answer(true);
  }
  return group.count;
}

}  // namespace headcount::server
