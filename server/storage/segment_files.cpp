#include "server/storage/segment_files.h"

#include "common/status.h"
#include "engine/bytes.h"
#include "server/storage/frames.h"

namespace headcount::server {
namespace {

using Mode = Directory::Mode;

constexpr size_t kWriteBytes = size_t{8} << 20;

}  // namespace

std::string StoredFile::name() const { return FileName(kSegmentsPrefix, number); }

absl::Status StoredFile::Read(uint64_t offset, std::span<char> bytes) const {
  if (offset > size || bytes.size() > size - offset) return Damaged(name(), "it is cut short");
  HEADCOUNT_ASSIGN(const auto file, directory_->Open(name(), Mode::kReading));
  return file->Read(offset, bytes);
}

absl::StatusOr<std::unique_ptr<SegmentFiles>> SegmentFiles::Open(
    std::shared_ptr<Directory> directory) {
  HEADCOUNT_ASSIGN(const std::vector<std::string> names, directory->List());
  std::unique_ptr<SegmentFiles> files(new SegmentFiles(std::move(directory)));
  for (const std::string& name : names) {
    const std::optional<uint64_t> number = FileNumber(kSegmentsPrefix, name);
    if (!number) continue;
    HEADCOUNT_ASSIGN(const auto file, files->directory_->Open(name, Mode::kReading));
    HEADCOUNT_ASSIGN(files->known_[*number].size, file->Size());
    files->last_number_ = std::max(files->last_number_, *number);
  }
  return files;
}

absl::StatusOr<std::shared_ptr<StoredFile>> SegmentFiles::Find(uint64_t number) {
  const std::lock_guard lock(mutex_);
  const auto known = known_.find(number);
  if (known == known_.end()) return Damaged(FileName(kSegmentsPrefix, number), "it is missing");
  std::shared_ptr<StoredFile> file = known->second.file.lock();
  if (file == nullptr) {
    known->second.file = file = std::make_shared<StoredFile>(directory_, number);
    file->size = known->second.size;
  }
  return file;
}

void SegmentFiles::Sweep() {
  std::vector<std::unique_ptr<File>> removed;
  do {
    removed.clear();
    std::unique_lock lock(mutex_);
    for (auto known = known_.begin(); known != known_.end() && removed.size() < 8;) {
      if (!known->second.file.expired()) {
        ++known;
        continue;
      }
      const std::string name = FileName(kSegmentsPrefix, known->first);
      auto file = directory_->Open(name, Mode::kExisting);
      if (!directory_->Remove(name).ok() && file.ok()) return;
      if (file.ok()) removed.push_back(*std::move(file));
      known = known_.erase(known);
    }
    lock.unlock();
    for (const auto& file : removed) file->Discard();
  } while (!removed.empty());
}

uint64_t SegmentFiles::bytes() const {
  const std::lock_guard lock(mutex_);
  uint64_t sum = 0;
  for (const auto& [number, known] : known_) sum += known.size;
  return sum;
}

absl::Status SegmentBatch::Start(Output& output) {
  {
    const std::lock_guard lock(files_.mutex_);
    output.stored = std::make_shared<StoredFile>(files_.directory_, ++files_.last_number_);
    files_.known_[output.stored->number].file = output.stored;
  }
  has_files_ = true;
  HEADCOUNT_ASSIGN(output.file, files_.directory_->Open(output.stored->name(), Mode::kEmptied));
  return absl::OkStatus();
}

absl::Status SegmentBatch::Write(Output& output, std::span<const char> bytes) {
  HEADCOUNT_TRY(output.file->Write(output.stored->size, bytes));
  files_.bytes_written_ += bytes.size();
  const std::lock_guard lock(files_.mutex_);
  files_.known_[output.stored->number].size = output.stored->size += bytes.size();
  return absl::OkStatus();
}

absl::Status SegmentBatch::AwaitWriting() {
  return writing_.valid() ? writing_.get() : absl::OkStatus();
}

absl::Status SegmentBatch::End(Output& output, Array<char>& rest) {
  absl::Status status = Write(output, rest);
  if (status.ok()) status = output.file->Sync();
  output = {};
  rest.clear();
  return status;
}

absl::Status SegmentBatch::Append(std::span<const char> bytes) {
  Put(own_bytes_, bytes.data(), bytes.size());
  if (own_.file == nullptr && own_bytes_.size() >= kLeastOwnBytes) {
    own_bytes_.reserve(2 * kWriteBytes);
    HEADCOUNT_TRY(Start(own_));
  }
  if (own_bytes_.size() < kWriteBytes) return absl::OkStatus();
  HEADCOUNT_TRY(AwaitWriting());
  Array<char> full = std::exchange(own_bytes_, {});
  own_bytes_.reserve(2 * kWriteBytes);
  Put(own_bytes_, full.data() + kWriteBytes, full.size() - kWriteBytes);
  writing_ = std::async(std::launch::async, [this, full = std::move(full)] {
    HEADCOUNT_TRY(Write(own_, {full.data(), kWriteBytes}));
    // So that the log's syncs never queue behind much of it.
    return own_.stored->size % (4 * kWriteBytes) == 0 ? own_.file->Sync() : absl::OkStatus();
  });
  return absl::OkStatus();
}

absl::StatusOr<SegmentPlace> SegmentBatch::Cut() {
  if (own_.file != nullptr) {
    SegmentPlace place{own_.stored};
    HEADCOUNT_TRY(AwaitWriting());
    HEADCOUNT_TRY(End(own_, own_bytes_));
    return place;
  }
  if (shared_.file == nullptr) HEADCOUNT_TRY(Start(shared_));
  SegmentPlace place{shared_.stored, shared_bytes_.size()};
  Put(shared_bytes_, own_bytes_.data(), own_bytes_.size());
  own_bytes_.clear();
  if (shared_bytes_.size() >= kSharedFileBytes) problem_.Update(End(shared_, shared_bytes_));
  return place;
}

void SegmentBatch::Abandon() {
  AwaitWriting().IgnoreError();
  own_ = {};
  own_bytes_.clear();
}

absl::Status SegmentBatch::Finish() {
  if (shared_.file != nullptr) problem_.Update(End(shared_, shared_bytes_));
  HEADCOUNT_TRY(problem_);
  return has_files_ ? files_.directory_->Sync() : absl::OkStatus();
}

}  // namespace headcount::server
