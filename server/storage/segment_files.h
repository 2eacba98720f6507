// The files of a store's segments. One is removed once nothing holds it: no counter, query or
// backup, and no snapshot or log record that a restart would read.
#pragma once

#include <atomic>
#include <future>
#include <map>
#include <mutex>

#include "engine/segment/segment.h"
#include "server/storage/files.h"

namespace headcount::server {

// What records name a segment's file by, in a data directory or in a cluster.
class NumberedFile : public SegmentFile {
 public:
  explicit NumberedFile(uint64_t number) : number(number) {}

  static const NumberedFile& Of(const Segment& segment) {
    return static_cast<const NumberedFile&>(*segment.place.file);
  }

  // Whether to move its live segments to another file, so that it can go.
  virtual bool IsWorthEmptying(uint64_t live_bytes, bool /*is_urgent*/) const {
    return live_bytes < size;
  }

  const uint64_t number;
  std::atomic<uint64_t> size = 0;
};

// Takes the segments of one flush, compaction or merge.
class SegmentOutput : public SegmentSink {
 public:
  // Drops what has been appended since the last cut.
  virtual void Abandon() = 0;
  // Makes all durable. No segment may be read before.
  virtual absl::Status Finish() = 0;
};

class StoredFile : public NumberedFile {
 public:
  StoredFile(std::shared_ptr<Directory> directory, uint64_t number)
      : NumberedFile(number), directory_(std::move(directory)) {}

  std::string name() const override;
  // Opens the file each time, since a store may have more files than a process has descriptors.
  absl::Status Read(uint64_t offset, std::span<char> bytes) const override;

 private:
  const std::shared_ptr<Directory> directory_;
};

using HeldFiles = std::vector<std::shared_ptr<const SegmentFile>>;

class SegmentFiles {
 public:
  static absl::StatusOr<std::unique_ptr<SegmentFiles>> Open(std::shared_ptr<Directory> directory);

  // DATA_LOSS if it is missing.
  absl::StatusOr<std::shared_ptr<StoredFile>> Find(uint64_t number);
  // Removes those that nothing holds.
  void Sweep();

  uint64_t bytes() const;
  uint64_t bytes_written() const { return bytes_written_; }
  Directory::Room room() const { return directory_->room(); }

 private:
  friend class SegmentBatch;
  struct Known {
    std::weak_ptr<StoredFile> file;
    uint64_t size = 0;
  };

  explicit SegmentFiles(std::shared_ptr<Directory> directory) : directory_(std::move(directory)) {}

  const std::shared_ptr<Directory> directory_;
  std::atomic<uint64_t> bytes_written_ = 0;
  mutable std::mutex mutex_;
  std::map<uint64_t, Known> known_;
  uint64_t last_number_ = 0;
};

// A large segment gets a file of its own, and small ones share files.
class SegmentBatch : public SegmentOutput {
 public:
  static constexpr size_t kLeastOwnBytes = size_t{1} << 20;
  static constexpr size_t kSharedFileBytes = size_t{16} << 20;  // It takes no more after so many.

  explicit SegmentBatch(SegmentFiles& files) : files_(files) {}

  absl::Status Append(std::span<const char> bytes) override;
  absl::StatusOr<SegmentPlace> Cut() override;
  void Abandon() override;
  absl::Status Finish() override;

 private:
  struct Output {
    std::shared_ptr<StoredFile> stored;
    std::unique_ptr<File> file;
  };

  absl::Status Start(Output& output);
  absl::Status Write(Output& output, std::span<const char> bytes);
  absl::Status AwaitWriting();
  absl::Status End(Output& output, Array<char>& rest);

  SegmentFiles& files_;
  Output own_;  // Has no file while its segment is small.
  Output shared_;
  Array<char> own_bytes_;  // Not yet written, as are the next.
  Array<char> shared_bytes_;
  std::future<absl::Status> writing_;  // To own_, while more is appended.
  bool has_files_ = false;
  absl::Status problem_;  // With a shared file, whose segments are then lost.
};

}  // namespace headcount::server
