#include "server/storage/log.h"

#include <spdlog/spdlog.h>

#include "absl/cleanup/cleanup.h"
#include "common/status.h"

namespace headcount::server {
namespace {

using Mode = Directory::Mode;

constexpr std::chrono::milliseconds kRetryPause(200);
// Larger entries are encoded on threads of their own, beside the writing of earlier ones.
constexpr size_t kLargeEntryBytes = size_t{1} << 20;
// A snapshot is synced this often, so that the log's syncs never queue behind much of it.
constexpr size_t kSnapshotSyncBytes = size_t{16} << 20;
constexpr size_t kQueuedBytes = size_t{8} << 20;

}  // namespace

absl::StatusOr<std::unique_ptr<Log>> Log::Open(std::shared_ptr<Directory> directory,
                                               const Replayer& replayer) {
  std::unique_ptr<Log> log(new Log(std::move(directory)));
  Directory& files = *log->directory_;
  HEADCOUNT_ASSIGN(log->inventory_, Recover(files, replayer));
  log->head_ = log->inventory_.head();
  log->newest_number_ = log->head_.number;
  HEADCOUNT_ASSIGN(log->file_,
                   files.Open(FileName(kLogPrefix, log->head_.number), Mode::kExisting));
  HEADCOUNT_ASSIGN(log->head_file_, files.Open(kHeadFile, Mode::kExisting));
  log->writer_ = std::thread(&Log::Run, log.get());
  return log;
}

void Log::Append(std::optional<Entry> entry, Committed committed) {
  Pending pending{.committed = std::move(committed)};
  if (entry) {
    pending.bytes = entry->bytes();
    pending.encoding =
        std::async(pending.bytes > kLargeEntryBytes ? std::launch::async : std::launch::deferred,
                   [own = *std::move(entry)] { return EncodeFrame(own); });
  }
  Enqueue(std::move(pending));
}

void Log::Hold(const HeldFiles& files) {
  const std::lock_guard lock(mutex_);
  HeldFiles& held = held_[newest_number_];
  held.insert(held.end(), files.begin(), files.end());
}

uint64_t Log::Roll() {
  Enqueue({.rolls = true});
  const std::lock_guard lock(mutex_);
  return ++newest_number_;
}

void Log::Enqueue(Pending pending) {
  std::unique_lock lock(mutex_);
  if (is_closing_) {
    lock.unlock();
    if (pending.committed) pending.committed(false);
    return;
  }
  unwritten_bytes_ += pending.bytes;
  if (pending.bytes > 0) last_entry_bytes_ = pending.bytes;
  queue_.push_back(std::move(pending));
  changed_.notify_all();
}

void Log::AwaitRoom() {
  std::unique_lock lock(mutex_);
  const size_t bytes = last_entry_bytes_ * 2 + kQueuedBytes;
  changed_.wait(lock, [&] { return unwritten_bytes_ < bytes || !problem_.ok() || is_closing_; });
}

absl::Status Log::problem() const {
  const std::lock_guard lock(mutex_);
  return problem_;
}

Inventory Log::inventory() const {
  const std::lock_guard lock(mutex_);
  return inventory_;
}

void Log::Run() {
  std::deque<Pending> group;
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return !group.empty() || !queue_.empty() || is_closing_; });
    for (; !queue_.empty(); queue_.pop_front()) group.push_back(std::move(queue_.front()));
    if (group.empty()) break;
    lock.unlock();
    const absl::Status status = CommitSome(group);
    lock.lock();
    if (!status.ok() && problem_.ok()) spdlog::error("refusing writes: {}", Message(status));
    if (status.ok() && !problem_.ok()) spdlog::info("the disk works again; taking writes");
    problem_ = status;
    if (status.ok()) continue;
    changed_.notify_all();
    if (is_closing_) break;
    changed_.wait_for(lock, kRetryPause, [&] { return is_closing_; });
  }
  lock.unlock();
  for (const Pending& pending : group) {
    if (pending.committed) pending.committed(false);
  }
  head_file_->Sync().IgnoreError();
}

absl::Status Log::CommitSome(std::deque<Pending>& group) {
  if (group.front().rolls) {
    HEADCOUNT_TRY(StartFile());
    group.pop_front();
    return absl::OkStatus();
  }
  // After a failed sync the kernel may call lost pages clean, so everything is written again.
  if (has_debris_) HEADCOUNT_TRY(file_->Truncate(head_.length));
  has_debris_ = true;
  Head head = head_;
  size_t count = 0;
  size_t bytes = 0;
  size_t entries = 0;
  for (; count < group.size() && !group[count].rolls; ++count) {
    Pending& pending = group[count];
    if (pending.encoding.valid()) pending.frame = pending.encoding.get();
    HEADCOUNT_TRY(file_->Write(head.length, pending.frame));
    head.length += pending.frame.size();
    bytes += pending.bytes;
    entries += pending.frame.empty() ? 0 : 1;
  }
  if (entries > 0) HEADCOUNT_TRY(file_->Sync());
  has_debris_ = false;
  bytes_written_ += head.length - head_.length;
  head_ = head;
  // The head is a lower bound, so it needs no sync, and a failure to move it loses nothing.
  if (entries > 0) head_file_->Write(0, EncodeHead(head_)).IgnoreError();
  {
    const std::lock_guard lock(mutex_);
    inventory_.log_bytes[head_.number] = head_.length;
    inventory_.log_entries += entries;
    unwritten_bytes_ -= bytes;
  }
  changed_.notify_all();
  for (; count > 0; --count, group.pop_front()) {
    if (group.front().committed) group.front().committed(true);
  }
  return absl::OkStatus();
}

absl::Status Log::StartFile() {
  const Array<char> end = EndFrame();
  if (!is_ended_) {
    HEADCOUNT_TRY(file_->Write(head_.length, end));
    HEADCOUNT_TRY(file_->Sync());
    is_ended_ = true;
  }
  const Head next{head_.number + 1, 0};
  HEADCOUNT_ASSIGN(auto log, directory_->Open(FileName(kLogPrefix, next.number), Mode::kEmptied));
  HEADCOUNT_TRY(directory_->Sync());
  head_file_->Write(0, EncodeHead(next)).IgnoreError();
  file_ = std::move(log);
  is_ended_ = false;
  const std::lock_guard lock(mutex_);
  inventory_.log_bytes[head_.number] += end.size();
  inventory_.log_bytes[next.number] = 0;
  inventory_.log_entries = 0;
  head_ = next;
  return absl::OkStatus();
}

absl::Status Log::WriteSnapshot(uint64_t number, std::span<const std::string> records,
                                const HeldFiles& files) {
  {
    // Even a snapshot that seems to fail may be the one that a restart finds.
    const std::lock_guard lock(mutex_);
    held_[number].insert(held_[number].end(), files.begin(), files.end());
  }
  const std::string name = FileName(kSnapshotPrefix, number);
  uint64_t length = 0;
  const auto write = [&]() -> absl::Status {
    HEADCOUNT_ASSIGN(const auto file, directory_->Open(name + kUnfinishedSuffix, Mode::kEmptied));
    const auto append = [&](const Array<char>& frame) {
      const uint64_t start = std::exchange(length, length + frame.size());
      HEADCOUNT_TRY(file->Write(start, frame));
      const bool is_due = start / kSnapshotSyncBytes != length / kSnapshotSyncBytes;
      return is_due ? file->Sync() : absl::OkStatus();
    };
    for (const std::string& record : records) HEADCOUNT_TRY(append(EncodeFrame({record})));
    HEADCOUNT_TRY(append(EndFrame()));
    HEADCOUNT_TRY(file->Sync());
    HEADCOUNT_TRY(directory_->Rename(name + kUnfinishedSuffix, name));
    return directory_->Sync();
  };
  const absl::Status status = write();
  bytes_written_ += length;

  const std::lock_guard removal(removal_mutex_);
  if (status.ok()) {
    const std::lock_guard lock(mutex_);
    inventory_.snapshot = number;
    inventory_.snapshot_bytes = length;
    held_.erase(held_.begin(), held_.find(number));
    std::erase_if(inventory_.log_bytes, [&](const auto& log) { return log.first < number; });
  }
  auto removed = RemoveObsolete(*directory_, inventory().snapshot);
  if (removed.ok() && backups_ == 0) std::ranges::move(*removed, std::back_inserter(removed_));
  return status.ok() ? removed.status() : status;
}

void Log::Sweep() {
  std::unique_lock removal(removal_mutex_);
  const std::vector<std::unique_ptr<File>> removed = std::exchange(removed_, {});
  removal.unlock();
  for (const auto& file : removed) file->Discard();
}

absl::Status Log::Backup(const ChunkSink& take) {
  std::unique_lock removal(removal_mutex_);
  ++backups_;
  const absl::Cleanup leave = [&] { --backups_; };
  std::unique_lock lock(mutex_);
  const Inventory files = inventory_;
  std::map<std::string, std::shared_ptr<const SegmentFile>> segments;
  for (const auto& [number, held] : held_) {
    for (const auto& file : held) segments[file->name()] = file;
  }
  lock.unlock();
  std::map<std::string, uint64_t> lengths = {
      {FileName(kSnapshotPrefix, files.snapshot), files.snapshot_bytes}};
  for (const auto& [number, bytes] : files.log_bytes) {
    lengths[FileName(kLogPrefix, number)] = bytes;
  }
  std::map<std::string, std::unique_ptr<File>> opened;
  for (const auto& [name, length] : lengths) {
    HEADCOUNT_ASSIGN(opened[name], directory_->Open(name, Mode::kReading));
  }
  removal.unlock();

  std::string chunk;
  const auto send = [&](const std::string& name, auto& file, uint64_t length) {
    for (uint64_t offset = 0; offset == 0 || offset < length; offset += kChunkBytes) {
      chunk.resize(std::min(kChunkBytes, length - offset));
      HEADCOUNT_TRY(file.Read(offset, chunk));
      HEADCOUNT_TRY(take(name, chunk));
    }
    return absl::OkStatus();
  };
  for (const auto& [name, length] : lengths) HEADCOUNT_TRY(send(name, *opened[name], length));
  for (const auto& [name, file] : segments) {
    HEADCOUNT_TRY(send(name, *file, static_cast<const StoredFile&>(*file).size));
  }
  HEADCOUNT_TRY(take(kHeadFile, EncodeHead(files.head())));
  return take(kStoreFile, EncodeStoreFile({files.store}));
}

void Log::Close() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  if (writer_.joinable()) writer_.join();
}

}  // namespace headcount::server
