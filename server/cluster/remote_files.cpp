#include "server/cluster/remote_files.h"

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/id.h"
#include "common/status.h"
#include "server/storage/frames.h"

namespace headcount::server {
namespace {

// A request costs about as much as this many more bytes, so gaps up to it are read too.
constexpr uint64_t kMostGapBytes = 256 << 10;
constexpr uint64_t kMostPieceBytes = 4 << 20;
// How many pieces that start before a read are tried, since those of two queries can overlap.
constexpr int kPiecesToTry = 16;
// Most segments are compacted sooner, and then need not be moved.
constexpr std::chrono::seconds kLeastAgeToEmpty(60);
constexpr char kMissingFile[] = "headcount/missing-file";

}  // namespace

struct RemoteFile::Piece {
  ~Piece() {
    const std::lock_guard lock(file->mutex_);
    file->pieces_.erase(listed);
  }

  std::shared_ptr<const RemoteFile> file;
  std::multimap<uint64_t, Listed>::iterator listed;
  Extent extent;
  std::once_flag once;  // Whoever comes first fetches it.
  Array<char> bytes;
  absl::Status status;

  void Fill() {
    std::call_once(once, [&] {
      bytes.resize(extent.bytes);
      status = file->files_.Read(*file, extent.offset, bytes);
    });
  }
};

RemoteFile::RemoteFile(RemoteFiles& files, uint64_t id)
    : NumberedFile(id), files_(files), known_since_(files.clock_.Monotonic()) {}

std::string RemoteFile::name() const {
  return is_inline() ? "a segment in the catalog" : files_.PathOf(number);
}

bool RemoteFile::IsWorthEmptying(uint64_t live_bytes, bool is_urgent) const {
  return (is_inline() || live_bytes < size) &&
         (is_urgent || files_.clock_.Monotonic() - known_since_ >= kLeastAgeToEmpty);
}

void RemoteFile::MakeInline(uint64_t offset, Array<char> bytes) {
  size = offset + bytes.size();
  inline_offset_ = offset;
  inline_bytes_ = std::move(bytes);
}

std::shared_ptr<RemoteFile::Piece> RemoteFile::NewPiece(Extent extent) const {
  auto piece = std::make_shared<Piece>();
  piece->file = shared_from_this();
  piece->extent = extent;
  const std::lock_guard lock(mutex_);
  piece->listed = pieces_.emplace(extent.offset, Listed{extent.bytes, piece});
  return piece;
}

std::shared_ptr<RemoteFile::Piece> RemoteFile::FindPiece(Extent extent) const {
  const std::lock_guard lock(mutex_);
  auto next = pieces_.upper_bound(extent.offset);
  for (int left = kPiecesToTry; left > 0 && next != pieces_.begin(); --left) {
    const auto& [offset, listed] = *--next;
    if (offset + listed.bytes < extent.offset + extent.bytes) continue;
    if (auto piece = listed.piece.lock()) return piece;
  }
  return nullptr;
}

std::shared_ptr<void> RemoteFile::Lend(uint64_t offset, Array<char> bytes) const {
  const std::shared_ptr<Piece> piece = NewPiece({offset, bytes.size()});
  std::call_once(piece->once, [&] { piece->bytes = std::move(bytes); });
  return piece;
}

std::shared_ptr<void> RemoteFile::Fetch(std::span<const Extent> extents) const {
  if (is_inline()) return nullptr;
  std::vector<Extent> joined;
  for (const Extent& next : extents) {
    const uint64_t end = next.offset + next.bytes;
    if (joined.empty() ||
        next.offset > joined.back().offset + joined.back().bytes + kMostGapBytes ||
        end - joined.back().offset > kMostPieceBytes) {
      joined.push_back(next);
    }
    joined.back().bytes = std::max(joined.back().bytes, end - joined.back().offset);
  }
  const auto pieces = std::make_shared<std::vector<std::shared_ptr<Piece>>>();
  for (const Extent& extent : joined) {
    std::shared_ptr<Piece> piece = FindPiece(extent);
    if (piece == nullptr) piece = NewPiece(extent);
    files_.workers_.Post([wanted = std::weak_ptr(piece)] {
      if (const std::shared_ptr<Piece> still = wanted.lock()) still->Fill();
    });
    pieces->push_back(std::move(piece));
  }
  return pieces;
}

absl::Status RemoteFile::Read(uint64_t offset, std::span<char> bytes) const {
  if (offset < inline_offset_ || offset > size || bytes.size() > size - offset) {
    return Damaged(name(), "it is cut short");
  }
  if (is_inline()) {
    std::memcpy(bytes.data(), inline_bytes_.data() + (offset - inline_offset_), bytes.size());
    return absl::OkStatus();
  }
  const std::shared_ptr<Piece> piece = FindPiece({offset, bytes.size()});
  if (piece == nullptr) return files_.Read(*this, offset, bytes);
  piece->Fill();
  HEADCOUNT_TRY(piece->status);
  std::memcpy(bytes.data(), piece->bytes.data() + (offset - piece->extent.offset), bytes.size());
  return absl::OkStatus();
}

std::string RemoteFiles::PathOf(uint64_t id) const {
  return fmt::format("{}/{}-{}", kSegmentsFolder, IdText(cluster_), IdText(id));
}

std::shared_ptr<RemoteFile> RemoteFiles::Find(uint64_t id, uint64_t size) {
  const std::lock_guard lock(mutex_);
  if (known_.size() >= prune_at_) {
    absl::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
    prune_at_ = 2 * known_.size() + 64;
  }
  std::shared_ptr<RemoteFile> file = known_[id].lock();
  if (file != nullptr) return file;
  known_[id] = file = std::make_shared<RemoteFile>(*this, id);
  file->size = size;
  return file;
}

bool RemoteFiles::IsHeld(uint64_t id) const {
  const std::lock_guard lock(mutex_);
  const auto found = known_.find(id);
  return found != known_.end() && !found->second.expired();
}

absl::Status RemoteFiles::Download(const RemoteFile& file, uint64_t offset, std::span<char> bytes) {
  ++usage_.gets;
  absl::Status status = Noted(store_.Read(file.name(), file.size, offset, bytes));
  if (status.ok()) usage_.bytes_read += bytes.size();
  if (!absl::IsNotFound(status) && !absl::IsDataLoss(status)) return status;
  absl::Status damaged = Damaged(file.name(), status.message());
  if (absl::IsDataLoss(status)) return damaged;
  damaged.SetPayload(kMissingFile, absl::Cord(std::to_string(file.number)));
  const std::lock_guard lock(mutex_);
  missed_.insert(file.number);
  return damaged;
}

absl::Status RemoteFiles::Read(const RemoteFile& file, uint64_t offset, std::span<char> bytes) {
  if (cache_ == nullptr) return Download(file, offset, bytes);
  if (cache_->Read(file.number, offset, bytes)) return absl::OkStatus();
  constexpr uint64_t kChunk = DiskCache::kChunkBytes;
  const uint64_t first = offset / kChunk * kChunk;
  const uint64_t end = (offset + bytes.size() + kChunk - 1) / kChunk * kChunk;
  Array<char> chunks(std::min<uint64_t>(end, file.size) - first);
  HEADCOUNT_TRY(Download(file, first, chunks));
  cache_->Write(file.number, first, chunks);
  std::memcpy(bytes.data(), chunks.data() + (offset - first), bytes.size());
  return absl::OkStatus();
}

std::optional<uint64_t> RemoteFiles::MissingFile(const absl::Status& status) {
  const std::optional<absl::Cord> id = status.GetPayload(kMissingFile);
  return id ? std::optional<uint64_t>(std::stoull(std::string(*id))) : std::nullopt;
}

FileIds RemoteFiles::TakeMissed() {
  const std::lock_guard lock(mutex_);
  return std::exchange(missed_, {});
}

std::future<absl::Status> RemoteFiles::Start(std::function<absl::Status()> request) {
  std::packaged_task<absl::Status()> task(std::move(request));
  std::future<absl::Status> done = task.get_future();
  workers_.Post(std::move(task));
  return done;
}

absl::StatusOr<FileIds> RemoteFiles::List() {
  HEADCOUNT_ASSIGN(const std::vector<std::string> names, store_.List());
  usage_.lists += 1 + names.size() / 1000;
  FileIds ids;
  for (const std::string& name : names) {
    uint64_t id = 0;
    const std::string_view last = std::string_view(name).substr(name.rfind('-') + 1);
    if (absl::SimpleHexAtoi(last, &id) && name == PathOf(id)) ids.insert(id);
  }
  return ids;
}

// Half of the threads stay free for queries.
absl::Status RemoteFiles::Remove(std::span<const uint64_t> ids) {
  absl::Status status;
  for (size_t next = 0; next < ids.size() && status.ok();) {
    std::vector<std::future<absl::Status>> running;
    for (; next < ids.size() && running.size() <= workers_.size() / 2; ++next) {
      ++usage_.deletes;
      running.push_back(Start([this, id = ids[next]] { return store_.Remove(PathOf(id)); }));
    }
    for (auto& one : running) status.Update(one.get());
  }
  return status;
}

}  // namespace headcount::server
