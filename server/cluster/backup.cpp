#include "server/cluster/backup.h"

#include "common/status.h"

namespace headcount::server {
namespace {

constexpr uint64_t kChunkBytes = Log::kChunkBytes;
constexpr uint64_t kSharedFileBytes = SegmentBatch::kSharedFileBytes;
// Fetched at once, while as much is being sent.
constexpr uint64_t kAheadBytes = uint64_t{32} << 20;
constexpr size_t kAheadChunks = 1024;

struct Chunk {
  uint64_t file;  // Of the backup.
  const SegmentPlace* place;
  Extent extent;
};

// Gives each segment a place in the backup's files. Only their own bytes are copied, so that none
// that have been deleted come along.
class Layout {
 public:
  void Add(const Segment& segment, internal::Record& record) {
    const uint64_t bytes = segment.place.bytes;
    const bool is_large = bytes >= SegmentBatch::kLeastOwnBytes;
    if (filled_ >= kSharedFileBytes || is_large) {
      ++file_;
      filled_ = 0;
    }
    internal::StoredSegment& stored = *record.add_segments() = Stored(segment.place);
    stored.set_file(file_);
    stored.set_offset(filled_);
    filled_ = is_large ? kSharedFileBytes : filled_ + bytes;
    for (uint64_t offset = 0; offset < bytes; offset += kChunkBytes) {
      chunks_.push_back({file_, &segment.place, {offset, std::min(kChunkBytes, bytes - offset)}});
    }
  }

  absl::Status Send(const Log::ChunkSink& take) const {
    size_t fetched = 0;
    const auto fetch = [&] {
      ReadAhead ahead;
      const size_t end = std::min(fetched + kAheadChunks, chunks_.size());
      for (uint64_t bytes = 0; fetched < end && bytes < kAheadBytes; ++fetched) {
        ahead.Add(*chunks_[fetched].place, chunks_[fetched].extent);
        bytes += chunks_[fetched].extent.bytes;
      }
      ahead.Start();
      return ahead;
    };
    std::string data;
    ReadAhead later = fetch();
    for (size_t next = 0; next < chunks_.size();) {
      const size_t end = fetched;
      for (const ReadAhead current = std::exchange(later, fetch()); next < end; ++next) {
        const auto& [file, place, extent] = chunks_[next];
        data.resize(extent.bytes);
        HEADCOUNT_TRY(place->file->Read(place->offset + extent.offset, data));
        HEADCOUNT_TRY(take(FileName(kSegmentsPrefix, file), data));
      }
    }
    return absl::OkStatus();
  }

 private:
  std::vector<Chunk> chunks_;
  uint64_t file_ = 0;
  uint64_t filled_ = kSharedFileBytes;
};

absl::Status SendFrame(const std::string& file, const Array<char>& frame,
                       const Log::ChunkSink& take) {
  const std::string_view bytes(frame.data(), frame.size());
  for (size_t at = 0; at < bytes.size(); at += kChunkBytes) {
    HEADCOUNT_TRY(take(file, bytes.substr(at, kChunkBytes)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Backup(Cluster& cluster, const Log::ChunkSink& take) {
  Catalog& catalog = cluster.catalog();
  std::unique_lock lock(catalog.order());
  // By this number, --adopt tells two backups of one cluster apart.
  const uint64_t number = cluster.replica().number() + 1;
  std::vector<internal::Record> records = catalog.Records();
  std::map<uint64_t, std::shared_ptr<const History>> histories;
  for (const auto& counter : catalog.counters()) {
    histories[counter->incarnation] = counter->table->history();
  }
  lock.unlock();

  Layout layout;
  for (const auto& [incarnation, history] : histories) {
    AppendRecords(incarnation, *history, records,
                  [&](const Segment& segment, internal::Record& to) { layout.Add(segment, to); });
  }
  const std::string snapshot = FileName(kSnapshotPrefix, number);
  for (const internal::Record& record : records) {
    HEADCOUNT_TRY(SendFrame(snapshot, EncodeFrame({record.SerializeAsString()}), take));
  }
  HEADCOUNT_TRY(SendFrame(snapshot, EndFrame(), take));
  HEADCOUNT_TRY(take(FileName(kLogPrefix, number), ""));
  HEADCOUNT_TRY(layout.Send(take));
  HEADCOUNT_TRY(take(kHeadFile, EncodeHead({number, 0})));
  return take(kStoreFile, EncodeStoreFile({catalog.store()}));
}

}  // namespace headcount::server
