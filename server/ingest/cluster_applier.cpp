#include "server/ingest/cluster_applier.h"

#include "common/status.h"

namespace headcount::server {
namespace {

using namespace std::chrono_literals;

// One load is encoded while others are uploaded and committed.
constexpr int kLoadsAtOnce = 3;
// A load with few cells goes as soon as no more batches are in the pipeline. One with many needs an
// upload, and waits a little for more, since large segments take less room and less compaction.
constexpr uint64_t kBulkBytes = 512 << 10;
constexpr auto kBulkLinger = 15ms;
constexpr auto kLongestGathering = 8ms;
constexpr auto kLongestBulkGathering = 500ms;
// Of a load's hot tables, and of its messages, which are kept until they are committed.
constexpr uint64_t kShareOfMemory = 16;
// A quarter of what a writer with eight connections sends ahead, so that it never stands still.
constexpr uint64_t kMostMessageBytes = uint64_t{64} << 20;
// How long encoding waits for queries to give memory back.
constexpr int kTriesForMemory = 20;
constexpr auto kPause = 100ms;
// For a commit's outcome. Only this server may have lost the catalog.
constexpr auto kPatience = 2s;

}  // namespace

void ClusterApplier::Start() {
  for (int i = 0; i < kLoadsAtOnce; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) { Run(stop); });
  }
}

void ClusterApplier::StopThreads() {
  if (threads_.empty()) return;
  for (std::jthread& thread : threads_) thread.request_stop();
  threads_.clear();
  CommitLoad(nullptr);
}

void ClusterApplier::Dismiss(CheckedBatch checked) {
  if (checked.incoming->is_again || checked.ack.code() == 0 || checked.ack.retryable()) {
    return Applier::Dismiss(std::move(checked));
  }
  checked.memory.reset();
  const std::lock_guard lock(mutex_);
  NoteMessages(checked.incoming->size());
  doubted_.push_back(std::move(checked));
  changed_.notify_all();
}

absl::Status ClusterApplier::Prepare(Part& part, const std::shared_ptr<Counter>& counter) {
  const Schema& schema = counter->schema();
  if (part.table == nullptr) {
    std::shared_ptr<Table>& kept = tables_[counter->incarnation];
    if (kept == nullptr) {
      HEADCOUNT_ASSIGN(kept, catalog_.engine().NewTable(schema));
    }
    part.counter = counter;
    part.table = kept;
  }
  part.table->SetMemoryLimit(counter->memory_limit);
  for (size_t d = part.table->schema().dimensions.size(); d < schema.dimensions.size(); ++d) {
    HEADCOUNT_TRY(part.table->AddDimension(schema.dimensions[d]));
  }
  return absl::OkStatus();
}

size_t ClusterApplier::ApplyGroup(Batches batches, Staging* staging, const Shortage& shortage) {
  const std::shared_ptr<Counter> counter = batches.front().counter;
  absl::Status admitted = flusher_.Admit(counter);
  const SteadyClock::time_point start = SteadyClock::now();
  std::unique_lock loading(load_mutex_);
  Part& part = open_.parts[counter->incarnation];
  admitted.Update(Prepare(part, counter));
  std::unique_lock order(catalog_.order());
  Group group = Choose(batches, catalog_.Writable(), admitted);
  order.unlock();

  const auto is_original = [&](const CheckedBatch* one) { return !part.progress.Overlaps(*one); };
  const auto others = std::ranges::stable_partition(group.fresh, is_original);
  const std::vector<CheckedBatch*> retries(others.begin(), others.end());
  group.fresh.resize(group.fresh.size() - retries.size());
  std::optional<Segments> segments;
  if (Bypasses(group)) segments = Write(group, staging, &OutputOf(open_), false);
  if (!segments && !group.fresh.empty() && !Add(group, *part.table, staging, shortage, nullptr))
    return 0;
  uint64_t segment_bytes = 0;
  for (const auto& segment : segments.value_or({})) {
    segment_bytes += part.segments->emplace_back(segment)->place.bytes;
  }

  uint64_t message_bytes = 0;
  for (CheckedBatch* checked : group.fresh) {
    message_bytes += checked->incoming->size();
    part.progress.Add(*checked);
    part.read_at = std::min(part.read_at, checked->read_at);
    checked->memory.reset();
    part.batches.push_back(std::move(*checked));
  }
  for (CheckedBatch* checked : retries) {
    message_bytes += checked->incoming->size();
    open_.doubted.push_back(std::move(*checked));
  }
  NoteGrowth(part, message_bytes, segment_bytes);
  loading.unlock();
  metrics_.compute_seconds.Observe(SecondsSince(start));
  for (CheckedBatch& checked : batches.first(group.count)) {
    if (checked.incoming != nullptr) Dismiss(std::move(checked));
  }
  return group.count;
}

SegmentOutput& ClusterApplier::OutputOf(Load& load) {
  if (load.output == nullptr) load.output = catalog_.NewOutput();
  return *load.output;
}

void ClusterApplier::NoteGrowth(Part& part, uint64_t message_bytes, uint64_t segment_bytes) {
  const TableUsage usage = part.table != nullptr ? part.table->usage() : TableUsage();
  Engine& engine = catalog_.engine();

  const std::lock_guard lock(mutex_);
  filling_.since = filling_.since.value_or(SteadyClock::now());
  filling_.idle_since.reset();
  NoteMessages(message_bytes);
  filling_.segment_bytes += segment_bytes;
  filling_.hot_bytes += usage.hot_bytes - std::exchange(part.hot_bytes, usage.hot_bytes);
  filling_.is_full |= usage.hot_cells >= engine.info().hot_cells ||
                      filling_.hot_bytes >= engine.budget().limit() / kShareOfMemory;
}

void ClusterApplier::NoteMessages(uint64_t bytes) {
  filling_.message_bytes += bytes;
  filling_.is_full |=
      filling_.message_bytes >=
      std::min(catalog_.engine().budget().limit() / kShareOfMemory, kMostMessageBytes);
}

void ClusterApplier::Rest(bool has_more) {
  std::unique_lock lock(mutex_);
  if (!has_more) filling_.idle_since = SteadyClock::now();
  changed_.notify_all();
  // While the catalog is away, batches are refused, and so take no room.
  while (filling_.is_full && catalog_.Writable().ok()) changed_.wait_for(lock, kPause);
}

absl::StatusOr<bool> ClusterApplier::MakeRoom(const std::shared_ptr<Counter>& /*counter*/) {
  std::unique_lock lock(mutex_);
  const bool holds_any = filling_.message_bytes > 0 || is_encoding_;
  filling_.is_full |= filling_.message_bytes > 0;
  changed_.notify_all();
  while (filling_.is_full || is_encoding_) {
    HEADCOUNT_TRY(catalog_.Writable());
    changed_.wait_for(lock, kPause);
  }
  return holds_any;
}

std::optional<SteadyClock::time_point> ClusterApplier::DueAt() const {
  if (is_encoding_ || (!filling_.since && doubted_.empty())) return std::nullopt;
  if (!filling_.since || filling_.is_full) return SteadyClock::time_point();
  const bool is_bulk =
      std::min(filling_.message_bytes, filling_.hot_bytes + filling_.segment_bytes) >= kBulkBytes;
  const SteadyClock::time_point latest =
      *filling_.since + (is_bulk ? kLongestBulkGathering : kLongestGathering);
  if (!filling_.idle_since) return latest;
  return std::min(latest, *filling_.idle_since + (is_bulk ? kBulkLinger : 0ms));
}

void ClusterApplier::Run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return DueAt().has_value(); }) && !stop.stop_requested()) {
    if (const SteadyClock::time_point due = *DueAt(); SteadyClock::now() < due) {
      changed_.wait_until(lock, stop, due, [&] { return DueAt() != due; });
      continue;
    }
    is_encoding_ = true;
    lock.unlock();
    CommitLoad(Until(stop));
    lock.lock();
  }
}

ClusterApplier::Load ClusterApplier::Seal() {
  const std::lock_guard loading(load_mutex_);
  Load load = std::exchange(open_, {});
  // The audited cells are about to leave.
  metrics_.Record(catalog_.engine().Audit());
  std::erase_if(load.parts, [](const auto& part) { return part.second.batches.empty(); });
  tables_.clear();
  for (auto& [incarnation, part] : load.parts) {
    tables_[incarnation] = part.table;
    part.table->Freeze();
    const std::shared_ptr<const History> own = part.counter->table->history();
    part.frozen = std::make_shared<History>(History{.frozen = part.table->history()->frozen,
                                                    .watermark = own->watermark,
                                                    .windows = own->windows});
  }
  const std::lock_guard lock(mutex_);
  std::ranges::move(std::exchange(doubted_, {}), std::back_inserter(load.doubted));
  filling_ = {};
  changed_.notify_all();
  return load;
}

void ClusterApplier::Encode(Load& load) {
  SegmentOutput& output = OutputOf(load);
  for (auto& [incarnation, part] : load.parts) {
    const Segments bypassed = *part.segments;
    for (int left = kTriesForMemory; left > 0; --left) {
      part.segments = part.counter->table->WriteSegments(
          part.table->OwnCells(part.frozen), {part.counter->partition_seconds(), &output});
      if (!part.segments.ok()) output.Abandon();
      if (!absl::IsResourceExhausted(part.segments.status())) break;
      std::this_thread::sleep_for(kPause);
    }
    if (part.segments.ok()) part.segments->append_range(bypassed);
    part.table->ChangeHistory([&](History& history) { history.Replace(*part.frozen, {}); });
    part.frozen = nullptr;
    part.table = nullptr;
  }
  const std::lock_guard lock(mutex_);
  is_encoding_ = false;
  changed_.notify_all();
}

void ClusterApplier::CommitLoad(const Interrupted& insist) {
  const SteadyClock::time_point start = SteadyClock::now();
  Load load = Seal();
  Encode(load);
  if (const absl::Status uploaded = std::exchange(load.output, nullptr)->Finish(); !uploaded.ok()) {
    for (auto& [incarnation, part] : load.parts) part.segments = uploaded;
  }
  Commit(load, insist, start);
  if (!load.doubted.empty()) Redo(std::move(load.doubted), catalog_.Refresh());
  for (const auto& [incarnation, part] : load.parts) {
    if (!insist || !catalog_.Writable().ok()) break;
    catching_up_.Compact(part.counter, Compactor::Goal::kCatchUp, insist).IgnoreError();
  }
}

void ClusterApplier::Commit(Load& load, const Interrupted& insist, SteadyClock::time_point start) {
  std::vector<Proposal> proposals;
  std::vector<Part*> proposed;
  for (auto& [incarnation, part] : load.parts) {
    if (!part.segments.ok()) {
      Redo(std::move(part.batches), absl::UnavailableError(part.segments.status().message()));
      continue;
    }
    // Positions are committed even if every row was skipped.
    internal::Record record = Naming(incarnation);
    part.progress.Store(record);
    proposals.push_back(Cluster::Propose(
        std::move(record), {.segments = *std::move(part.segments), .table = part.counter->table},
        {part.read_at}));
    proposed.push_back(&part);
  }
  const Clock::Duration until = catalog_.clock().Monotonic() + kPatience;
  const auto waits = [&] {
    const bool is_wanted = catalog_.clock().Monotonic() < until || AbandonRepeatable(proposed);
    return is_wanted && insist ? insist() : absl::CancelledError("nobody is waiting");
  };
  const auto taken = cluster_.journal().Commit(std::move(proposals), waits);
  for (size_t i = 0; i < proposed.size(); ++i) {
    std::vector<CheckedBatch>& batches = proposed[i]->batches;
    if (taken.ok() ? (*taken)[i] : absl::IsUnknown(taken.status())) {
      Answering(batches, start)(taken.ok());
    } else {
      Redo(std::move(batches), taken.status());
    }
  }
}

bool ClusterApplier::AbandonRepeatable(std::span<Part* const> parts) {
  for (Part* part : parts) {
    for (const CheckedBatch& checked : part->batches) {
      if (checked.is_repeatable()) checked.incoming->Abandon();
    }
    std::erase_if(part->batches, std::mem_fn(&CheckedBatch::is_repeatable));
  }
  return std::ranges::any_of(parts, [](const Part* part) { return !part->batches.empty(); });
}

void ClusterApplier::Redo(std::vector<CheckedBatch> batches, const absl::Status& status) {
  for (CheckedBatch& checked : batches) {
    if (status.ok()) {
      checked.incoming->is_again = true;
      resubmit_(std::move(checked.incoming));
    } else {
      checked.ack.clear_applied();
      Refuse(status, checked.ack);
      checked.incoming->Answer(std::move(checked.ack));
    }
  }
}

}  // namespace headcount::server
