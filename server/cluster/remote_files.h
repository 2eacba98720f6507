// The files of a cluster's segments. Most are objects. The segments of a small commit are inline
// instead: their bytes are in the catalog, and in every server's memory.
#pragma once

#include <map>

#include "absl/container/flat_hash_set.h"
#include "common/clock.h"
#include "common/workers.h"
#include "server/cluster/disk_cache.h"
#include "server/cluster/object_store.h"
#include "server/storage/segment_files.h"

namespace headcount::server {

using FileIds = absl::flat_hash_set<uint64_t>;
// A file's id, and an offset in it.
using SegmentName = std::pair<uint64_t, uint64_t>;

inline SegmentName NameOf(const Segment& segment) {
  return {NumberedFile::Of(segment).number, segment.place.offset};
}

class RemoteFiles;

class RemoteFile : public NumberedFile, public std::enable_shared_from_this<RemoteFile> {
 public:
  RemoteFile(RemoteFiles& files, uint64_t id);

  static const RemoteFile& Of(const Segment& segment) {
    return static_cast<const RemoteFile&>(*segment.place.file);
  }

  std::string name() const override;
  absl::Status Read(uint64_t offset, std::span<char> bytes) const override;
  std::shared_ptr<void> Fetch(std::span<const Extent> extents) const override;
  bool IsWorthEmptying(uint64_t live_bytes, bool is_urgent) const override;

  // While the result is held, Read takes these bytes and asks for nothing.
  std::shared_ptr<void> Lend(uint64_t offset, Array<char> bytes) const;

  bool is_inline() const { return !inline_bytes_.empty(); }
  // Before anything reads it. No other bytes can then be read.
  void MakeInline(uint64_t offset, Array<char> bytes);

 private:
  struct Piece;
  struct Listed {
    uint64_t bytes;
    std::weak_ptr<Piece> piece;
  };

  std::shared_ptr<Piece> NewPiece(Extent extent) const;
  std::shared_ptr<Piece> FindPiece(Extent extent) const;

  RemoteFiles& files_;
  const Clock::Duration known_since_;
  uint64_t inline_offset_ = 0;
  Array<char> inline_bytes_;
  mutable std::mutex mutex_;
  mutable std::multimap<uint64_t, Listed> pieces_;  // By offset.
};

struct StorageUsage {
  std::atomic<uint64_t> gets = 0;
  std::atomic<uint64_t> puts = 0;
  std::atomic<uint64_t> lists = 0;
  std::atomic<uint64_t> deletes = 0;
  std::atomic<uint64_t> bytes_read = 0;
  std::atomic<uint64_t> bytes_written = 0;
};

// It must outlive its files.
class RemoteFiles {
 public:
  // With no threads, each request is made by whoever wants it. The cache may be null.
  RemoteFiles(ObjectStore& store, uint64_t cluster, const Clock& clock,
              std::unique_ptr<DiskCache> cache, size_t threads)
      : store_(store),
        cluster_(cluster),
        clock_(clock),
        cache_(std::move(cache)),
        workers_(threads) {}

  ObjectStore& store() const { return store_; }
  StorageUsage& usage() { return usage_; }
  std::string PathOf(uint64_t id) const;

  // The same object for as long as anything holds it.
  std::shared_ptr<RemoteFile> Find(uint64_t id, uint64_t size);
  bool IsHeld(uint64_t id) const;

  // Runs a request beside others.
  std::future<absl::Status> Start(std::function<absl::Status()> request);
  // The ids of this cluster's objects.
  absl::StatusOr<FileIds> List();
  absl::Status Remove(std::span<const uint64_t> ids);

  // The file that a read has failed for lack of, if that is why.
  static std::optional<uint64_t> MissingFile(const absl::Status& status);
  // Notes a request's outcome, and gives it back.
  absl::Status Noted(absl::Status status) {
    if (absl::IsUnavailable(status)) has_failed_ = true;
    return status;
  }
  // Whether one has failed since the last call.
  bool TakeFailed() { return has_failed_.exchange(false); }
  // The files that reads have missed since the last call.
  FileIds TakeMissed();

 private:
  friend class RemoteFile;

  absl::Status Read(const RemoteFile& file, uint64_t offset, std::span<char> bytes);
  absl::Status Download(const RemoteFile& file, uint64_t offset, std::span<char> bytes);

  ObjectStore& store_;
  const uint64_t cluster_;
  const Clock& clock_;
  const std::unique_ptr<DiskCache> cache_;
  StorageUsage usage_;
  std::atomic<bool> has_failed_ = false;

  mutable std::mutex mutex_;
  absl::flat_hash_map<uint64_t, std::weak_ptr<RemoteFile>> known_;
  size_t prune_at_ = 0;
  FileIds missed_;
  Workers workers_;
};

}  // namespace headcount::server
