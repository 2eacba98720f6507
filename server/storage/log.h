// The log and snapshots of a store. One thread writes whatever has been appended since its last
// sync, syncs once, and then tells each appender.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "server/storage/recovery.h"
#include "server/storage/segment_files.h"

namespace headcount::server {

class Log {
 public:
  // False if the log was closed first, so that the entry may or may not be on disk.
  using Committed = std::function<void(bool is_durable)>;
  using ChunkSink = std::function<absl::Status(const std::string& file, std::string_view data)>;
  static constexpr uint64_t kChunkBytes = uint64_t{1} << 20;  // The most that a backup gives it.

  static absl::StatusOr<std::unique_ptr<Log>> Open(std::shared_ptr<Directory> directory,
                                                   const Replayer& replayer);
  ~Log() { Close(); }

  // With no entry, it only waits for those before it. An entry that cannot be written is held and
  // written again until that works.
  void Append(std::optional<Entry> entry, Committed committed);
  // Waits until the disk has little more to do than the last two entries, or fails. A longer queue
  // would only add latency, while batches that wait are applied together, and take less to log.
  void AwaitRoom();
  // Why the last write failed, if it did.
  absl::Status problem() const;
  Inventory inventory() const;
  // With the snapshots.
  uint64_t bytes_written() const { return bytes_written_; }

  // Keeps the files that the next entry names, until a snapshot has replaced it.
  void Hold(const HeldFiles& files);

  // Later entries go to a new log file, whose number this gives.
  uint64_t Roll();
  // Replaces all before that log file by these records, which name these files. The log must be on
  // disk up to that file's start. One call at a time.
  absl::Status WriteSnapshot(uint64_t number, std::span<const std::string> records,
                             const HeldFiles& files);

  // Frees the blocks of the files that snapshots have replaced, which takes a while.
  void Sweep();

  // Room on the disk that nothing else can take, so that a full one can still be freed.
  void KeepReserve(uint64_t bytes) { directory_->Reserve(bytes); }
  void ReleaseReserve() { directory_->Reserve(0); }

  // The files of a store with all that has been committed.
  absl::Status Backup(const ChunkSink& take);

  // Writes what it can, and answers every appender.
  void Close();

 private:
  struct Pending {
    std::future<Array<char>> encoding;
    Array<char> frame;
    size_t bytes = 0;
    bool rolls = false;
    Committed committed;
  };

  explicit Log(std::shared_ptr<Directory> directory) : directory_(std::move(directory)) {}

  void Enqueue(Pending pending);
  void Run();
  // Commits entries from the front of `group`, up to the next roll.
  absl::Status CommitSome(std::deque<Pending>& group);
  absl::Status StartFile();

  const std::shared_ptr<Directory> directory_;

  // The writing thread's own.
  std::unique_ptr<File> file_;
  std::unique_ptr<File> head_file_;
  Head head_;
  bool has_debris_ = false;  // After head_.length, from a failed write.
  bool is_ended_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Pending> queue_;
  size_t unwritten_bytes_ = 0;
  size_t last_entry_bytes_ = 0;
  uint64_t newest_number_ = 0;
  Inventory inventory_;
  std::map<uint64_t, HeldFiles> held_;  // By the number of the log file or snapshot.
  absl::Status problem_;
  bool is_closing_ = false;

  std::mutex removal_mutex_;                    // Keeps files in place while a backup opens them.
  std::vector<std::unique_ptr<File>> removed_;  // Under that mutex. They have no names any more.
  std::atomic<int> backups_ = 0;
  std::atomic<uint64_t> bytes_written_ = 0;
  std::thread writer_;
};

}  // namespace headcount::server
