#include "server/catalog/snapshots.h"

#include <spdlog/spdlog.h>

#include "common/status.h"
#include "server/limits.h"

namespace headcount::server {
namespace {

// The files may take twice the state and this much more.
constexpr uint64_t kSlackBytes = uint64_t{64} << 20;
// Replaying an entry takes about as long as loading this much of a snapshot, however small it is.
constexpr uint64_t kBytesPerEntry = 200'000;
constexpr uint64_t kSlackEntries = 10'000;
// Removed cells leave the disk this soon, unless snapshots would then take over 1% of the time.
constexpr std::chrono::seconds kPurgeDelay(10);
constexpr std::chrono::seconds kRetryDelay(10);
// For the log's last entries, beside a snapshot.
constexpr uint64_t kLeastReserveBytes = uint64_t{16} << 20;

}  // namespace

absl::Status TakeSnapshot(Catalog& catalog, const Interrupted& interrupted) {
  std::unique_lock lock(catalog.order());
  const uint64_t number = catalog.log()->Roll();
  const auto records = catalog.Records();
  const auto counters = catalog.counters();
  lock.unlock();

  // The cells may be newer than the log file's start. Replaying it over them does no harm.
  return catalog.log()->WriteSnapshot(number, [&](const EntrySink& write) {
    for (const auto& record : records) HEADCOUNT_TRY(write({record.SerializeAsString()}));
    for (const auto& counter : counters) {
      const internal::Record record = Naming(counter->incarnation);
      HEADCOUNT_TRY(counter->table->Dump([&](Fragment fragment) {
        if (interrupted) HEADCOUNT_TRY(interrupted());
        Entry entry{record.SerializeAsString()};
        entry.fragments.push_back(std::move(fragment));
        return write(std::move(entry));
      }));
    }
    return catalog.AwaitDurable(interrupted);
  });
}

uint64_t Snapshotter::StateBytes() const {
  return catalog_.engine().budget().state() + catalog_.reply_count() * 100 +
         catalog_.producer_count() * 300;
}

bool Snapshotter::IsDue() {
  has_removals_ |= catalog_.TakeRemovals();
  if (!catalog_.log()->problem().ok()) return false;
  if (catalog_.is_freeing_room()) return true;
  if (catalog_.clock().Monotonic() < not_before_) return false;
  const uint64_t state = StateBytes();
  const Inventory files = catalog_.log()->inventory();
  const uint64_t log_bytes = DiskBytes(catalog_) - files.snapshot_bytes;
  return (log_bytes > kSlackBytes && files.snapshot_bytes + log_bytes > 2 * state + kSlackBytes) ||
         files.log_entries > kSlackEntries + state / kBytesPerEntry ||
         (has_removals_ && catalog_.clock().Monotonic() >= purge_from_);
}

bool Snapshotter::Tick(const std::stop_token& stop) {
  if (catalog_.log() == nullptr) return false;
  const std::lock_guard lock(catalog_.room_mutex());
  const bool is_due = IsDue();
  if (is_due) catalog_.log()->ReleaseReserve();
  const bool has_written = is_due && Take(stop);
  if (!catalog_.log()->problem().ok()) return has_written;
  catalog_.log()->KeepReserve(StateBytes() + kLeastReserveBytes);
  if (is_due) catalog_.EndFreeingRoom();
  return has_written;
}

bool Snapshotter::Take(const std::stop_token& stop) {
  const Clock::Duration start = catalog_.clock().Monotonic();
  const absl::Status status = TakeSnapshot(catalog_, Until(stop));
  const Clock::Duration end = catalog_.clock().Monotonic();
  if (!status.ok()) {
    if (!absl::IsCancelled(status)) spdlog::warn("cannot write a snapshot: {}", Message(status));
    not_before_ = end + kRetryDelay;
    return false;
  }
  spdlog::debug("wrote a snapshot of {} in {:.3f} s", FormatBytes(DiskBytes(catalog_)),
                std::chrono::duration<double>(end - start).count());
  has_removals_ = false;
  purge_from_ = end + std::max<Clock::Duration>(kPurgeDelay, 100 * (end - start));
  return true;
}

uint64_t DiskBytes(const Catalog& catalog) {
  if (catalog.log() == nullptr) return 0;
  const Inventory files = catalog.log()->inventory();
  uint64_t bytes = files.snapshot_bytes;
  for (const auto& [number, length] : files.log_bytes) bytes += length;
  return bytes;
}

}  // namespace headcount::server
