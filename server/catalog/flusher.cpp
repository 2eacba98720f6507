#include "server/catalog/flusher.h"

#include <spdlog/spdlog.h>

#include "absl/cleanup/cleanup.h"
#include "common/status.h"
#include "server/catalog/snapshots.h"

namespace headcount::server {
namespace {

using namespace std::chrono_literals;

// More frozen tables than this would make the log, and so a restart, long.
constexpr size_t kMostFrozen = 2;
// A hot table of so many cells is flushed when it has been left alone for so long.
constexpr uint64_t kIdleCells = 1 << 16;
constexpr auto kIdleFor = 30s;

constexpr uint64_t kSlackBytes = uint64_t{64} << 20;
// Replaying an entry takes about as long as flushing this much, however small it is.
constexpr uint64_t kBytesPerEntry = 200'000;
constexpr uint64_t kSlackEntries = 10'000;
// Garbage leaves the disk this soon, or later so that snapshots take about 1% of the time.
constexpr auto kLeastPurgeDelay = 10s;
constexpr auto kMostPurgeDelay = 120s;
constexpr auto kRetryDelay = 10s;
// How long a flush waits for queries to give memory back.
constexpr int kTriesForMemory = 50;
constexpr auto kPauseForMemory = 100ms;
// For the log's last entries, beside a snapshot.
constexpr uint64_t kLeastReserveBytes = uint64_t{16} << 20;

}  // namespace

absl::Status DiskLimitReached(const Counter& counter) {
  return Error(
      absl::StatusCode::kResourceExhausted,
      "the counter's disk limit of {} is reached; delete cells, shorten retention or raise "
      "--disk-limit",
      FormatBytes(counter.disk_limit));
}

bool Flusher::IsWorthFlushing(const TableUsage& usage) const {
  if (catalog_.log() != nullptr) return usage.hot_bytes > 0;
  // Large sketches take as much room in a segment, and would then be made a second time.
  return usage.hot_bytes < 1024 * usage.hot_cells &&
         usage.hot_bytes <= catalog_.engine().budget().limit() / 4;
}

bool Flusher::IsFull(const Counter& counter) const {
  const TableUsage usage = counter.table->usage();
  Engine& engine = catalog_.engine();
  uint64_t most = engine.budget().limit() / 8;
  if (const uint64_t limit = counter.memory_limit; limit > 0) most = std::min(most, limit / 3);
  if (const uint64_t limit = counter.disk_limit; limit > 0 && catalog_.log() != nullptr) {
    most = std::min(most, std::max(limit - std::min(limit, usage.disk_bytes), limit / 8));
  }
  return (usage.hot_cells >= engine.info().hot_cells || usage.hot_bytes >= most) &&
         IsWorthFlushing(usage);
}

void Flusher::Wake() {
  const std::lock_guard lock(wake_mutex_);
  is_woken_ = true;
  woken_.notify_one();
}

void Flusher::Pause(std::chrono::milliseconds time) {
  std::unique_lock lock(wake_mutex_);
  woken_.wait_for(lock, time, [&] { return std::exchange(is_woken_, false); });
}

void Flusher::Freeze(const Counter& counter) {
  internal::Record record = Naming(counter.incarnation);
  record.set_freeze(true);
  const std::lock_guard lock(catalog_.order());
  catalog_.Commit(record).IgnoreError();  // It has been dropped.
}

absl::Status Flusher::Noted(absl::Status status) {
  if (absl::IsCancelled(status) || absl::IsDeadlineExceeded(status)) return status;
  if (!status.ok()) {
    ++failures_;
    spdlog::warn("cannot flush: {}", Message(status));
    // Memory may be free again as soon as a query ends.
    retry_from_ =
        catalog_.clock().Monotonic() + (absl::IsResourceExhausted(status) ? 1s : kRetryDelay);
  }
  return problem_ = std::move(status);
}

absl::Status Flusher::WithRoom(absl::FunctionRef<absl::Status()> flush) {
  absl::Status status = flush();
  if (!absl::IsResourceExhausted(status)) return status;
  const std::unique_lock paused = compactor_.Pause();
  status = flush();
  for (int left = catalog_.log() != nullptr ? kTriesForMemory : 0;
       left > 0 && absl::IsResourceExhausted(status); --left) {
    std::this_thread::sleep_for(kPauseForMemory);
    status = flush();
  }
  return status;
}

absl::Status Flusher::Flush(const Counters& counters, const Interrupted& interrupted) {
  const auto plan = [&] {
    std::vector<Rewrite> flushes;
    for (const auto& counter : counters) {
      PlanFlushes(catalog_, counter, *counter->table->history(), flushes);
    }
    return flushes;
  };
  if (plan().empty()) return absl::OkStatus();
  return Noted(
      WithRoom([&] { return RunRewrites(catalog_, plan(), interrupted, [](auto&, auto&) {}); }));
}

absl::Status Flusher::TakeTimedSnapshot(const Interrupted& interrupted) {
  has_removals_ |= catalog_.TakeRemovals();
  const Clock::Duration start = catalog_.clock().Monotonic();
  HEADCOUNT_TRY(Noted(WithRoom([&] { return TakeSnapshot(catalog_, interrupted); })));
  const Clock::Duration end = catalog_.clock().Monotonic();
  spdlog::debug("took a snapshot in {:.3f} s", std::chrono::duration<double>(end - start).count());
  ++snapshots_;
  has_removals_ = false;
  purge_from_ =
      end + std::clamp<Clock::Duration>(100 * (end - start), kLeastPurgeDelay, kMostPurgeDelay);
  return absl::OkStatus();
}

absl::Status Flusher::Snapshot(const Interrupted& interrupted) {
  {
    const std::lock_guard lock(mutex_);
    HEADCOUNT_TRY(TakeTimedSnapshot(interrupted));
  }
  catalog_.Sweep();
  return absl::OkStatus();
}

bool Flusher::IsSnapshotDue(uint64_t hot_bytes, uint64_t segment_bytes, bool has_frozen) {
  has_removals_ |= catalog_.TakeRemovals();
  const Inventory files = catalog_.log()->inventory();
  const uint64_t log_bytes = LogBytes(files) - std::min(LogBytes(files), 4 * files.snapshot_bytes);
  const uint64_t limit = catalog_.engine().budget().limit();
  const bool has_much_garbage = catalog_.files()->bytes() > segment_bytes / 4 * 5 + kSlackBytes;
  return log_bytes >
             (has_frozen ? std::min(kSlackBytes, limit / 32) : kSlackBytes + 2 * hot_bytes) ||
         hot_bytes > limit / 4 || files.log_entries > kSlackEntries + hot_bytes / kBytesPerEntry ||
         (has_removals_ && (has_much_garbage || catalog_.clock().Monotonic() >= purge_from_));
}

void Flusher::TickOnDisk(const Counters& counters, const Interrupted& interrupted) {
  Log& log = *catalog_.log();
  if (!log.problem().ok()) return;
  TableUsage all;
  for (const auto& counter : counters) {
    const TableUsage usage = counter->table->usage();
    all.hot_bytes += usage.hot_bytes;
    all.frozen_bytes += usage.frozen_bytes;
    all.disk_bytes += usage.disk_bytes;
  }
  if (catalog_.is_freeing_room()) {
    // What was dropped goes first, since a rewrite needs room.
    log.ReleaseReserve();
    TakeTimedSnapshot(interrupted).IgnoreError();
    catalog_.Sweep();
    for (const auto& counter : counters) {
      compactor_.Compact(counter, Compactor::Goal::kPurge, interrupted).IgnoreError();
    }
    if (catalog_.TakeRemovals()) TakeTimedSnapshot(interrupted).IgnoreError();
    catalog_.Sweep();
    if (log.problem().ok()) catalog_.EndFreeingRoom();
  } else if (catalog_.clock().Monotonic() >= retry_from_) {
    if (!problem_.ok()) log.ReleaseReserve();
    if (IsSnapshotDue(all.hot_bytes, all.disk_bytes, all.frozen_bytes > 0)) {
      TakeTimedSnapshot(interrupted).IgnoreError();
    } else {
      Flush(counters, interrupted).IgnoreError();
    }
  }
  if (!log.problem().ok()) return;
  log.KeepReserve(all.hot_bytes + all.frozen_bytes + all.disk_bytes / 16 +
                  catalog_.reply_count() * 100 + catalog_.producer_count() * 300 +
                  kLeastReserveBytes);
}

void Flusher::ClearRemovals(Counter& counter) {
  if (!counter.has_removals.exchange(false)) return;
  IsWorthFlushing(counter.table->usage()) ? Freeze(counter) : counter.table->Repack().IgnoreError();
}

void Flusher::TickInMemory(const Counters& counters) {
  const Clock::Duration now = catalog_.clock().Monotonic();
  if (now >= purge_from_ && catalog_.TakeRemovals()) {
    for (const auto& counter : counters) ClearRemovals(*counter);
    purge_from_ = now + kLeastPurgeDelay;
  }
}

void Flusher::Tick(const Interrupted& interrupted) {
  Counters counters = catalog_.counters();
  const Clock::Duration now = catalog_.clock().Monotonic();
  for (const auto& counter : counters) {
    const TableUsage usage = counter->table->usage();
    const bool is_idle = usage.hot_cells >= kIdleCells && IsWorthFlushing(usage) &&
                         now - counter->last_written.load() >= kIdleFor;
    if ((is_idle || IsFull(*counter)) && catalog_.Writable().ok()) Freeze(*counter);
    if (usage.frozen_bytes == 0) continue;
    compactor_.Compact(counter, Compactor::Goal::kCatchUp, interrupted).IgnoreError();
  }
  if (catalog_.log() == nullptr) {
    const std::lock_guard lock(mutex_);
    TickInMemory(counters);
    if (now >= retry_from_) Flush(counters, interrupted).IgnoreError();
    return;
  }
  const std::lock_guard room(catalog_.room_mutex());
  const std::lock_guard lock(mutex_);
  counters = catalog_.counters();
  TickOnDisk(counters, interrupted);
}

absl::Status Flusher::Admit(const std::shared_ptr<Counter>& counter) {
  if (!catalog_.is_durable()) return absl::OkStatus();
  const TableUsage usage = counter->table->usage();
  const uint64_t limit = counter->disk_limit;
  const bool is_over = limit > 0 && usage.disk_bytes >= limit;
  const auto is_behind = [&] { return counter->table->history()->frozen.size() > kMostFrozen; };
  if (!is_over && (usage.frozen_bytes == 0 || !is_behind())) return absl::OkStatus();

  const auto is_at_limit = [&] {
    return LeastBytes(*counter->table->history(), counter->partition_seconds()) >= limit;
  };
  if (is_over && is_at_limit()) return DiskLimitReached(*counter);
  const SteadyClock::time_point start = SteadyClock::now();
  const absl::Cleanup count_stall = [&] { stalled_seconds_ += SecondsSince(start); };
  if (is_over && usage.disk_bytes / 2 >= limit) {
    compactor_.Compact(counter, Compactor::Goal::kFull, nullptr).IgnoreError();
    if (counter->table->usage().disk_bytes / 2 >= limit || is_at_limit()) {
      return DiskLimitReached(*counter);
    }
  }
  // If flushes fail, batches are taken until memory is full.
  for (const uint64_t failed = failures_; is_behind() && failures_ == failed;) {
    compactor_.Compact(counter, Compactor::Goal::kCatchUp, nullptr).IgnoreError();
    const std::lock_guard lock(mutex_);
    if (!problem_.ok() || !catalog_.Writable().ok()) break;
    if (is_behind()) Flush({counter}, nullptr).IgnoreError();
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Flusher::MakeRoom(const std::shared_ptr<Counter>& counter) {
  const SteadyClock::time_point start = SteadyClock::now();
  const absl::Cleanup count_stall = [&] { stalled_seconds_ += SecondsSince(start); };
  const Budget& budget = catalog_.engine().budget();
  const uint64_t before = budget.state();
  const std::lock_guard lock(mutex_);
  const auto free_from = [&](const Counters& counters) {
    for (const auto& each : counters) {
      if (catalog_.log() == nullptr) ClearRemovals(*each);
      if (IsWorthFlushing(each->table->usage())) Freeze(*each);
    }
    const bool may_try = catalog_.clock().Monotonic() >= retry_from_ ||
                         (catalog_.log() != nullptr && absl::IsResourceExhausted(problem_));
    absl::Status status = may_try ? Flush(counters, nullptr) : problem_;
    for (size_t i = 0; catalog_.log() == nullptr && i < counters.size(); ++i) {
      compactor_.Compact(counters[i], Compactor::Goal::kPurge, nullptr).IgnoreError();
    }
    return status;
  };
  // The others are left alone while memory is plentiful, and so it is the counter's own limit.
  const absl::Status status =
      free_from(before > budget.state_limit() / 4 ? catalog_.counters() : Counters{counter});
  if (absl::IsUnavailable(status)) {
    return Error(status.code(), "the server's disk is failing: {}", Message(status));
  }
  // In memory, a running compaction holds its output beside its inputs.
  if (catalog_.log() == nullptr) compactor_.Pause().unlock();
  return budget.state() < before;
}

absl::Status Flusher::CompactFully(const std::shared_ptr<Counter>& counter,
                                   const Interrupted& interrupted) {
  if (catalog_.cluster() == nullptr) {
    const std::lock_guard lock(mutex_);
    Freeze(*counter);
    HEADCOUNT_TRY(Flush({counter}, interrupted));
  }
  HEADCOUNT_TRY(compactor_.Compact(counter, Compactor::Goal::kFull, interrupted));
  HEADCOUNT_TRY(compactor_.EmptySharedFiles(true, interrupted));
  return catalog_.log() != nullptr ? Snapshot(interrupted) : absl::OkStatus();
}

}  // namespace headcount::server
