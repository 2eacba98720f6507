#include "server/cluster/disk_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "common/status.h"
#include "common/text.h"

namespace headcount::server {

absl::StatusOr<std::unique_ptr<DiskCache>> DiskCache::Open(const std::string& directory,
                                                           std::optional<uint64_t> limit) {
  if (limit && *limit < kChunkBytes) return nullptr;
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  std::string path = directory + "/cache-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) {
    return Error(absl::StatusCode::kFailedPrecondition, "cannot keep a cache in {}: {}",
                 Quoted(directory), std::strerror(errno));
  }
  unlink(path.c_str());
  const uint64_t bytes = limit.value_or(std::filesystem::space(directory, error).available / 2);
  return std::unique_ptr<DiskCache>(
      new DiskCache(descriptor, std::max<uint64_t>(bytes / kChunkBytes, 1)));
}

DiskCache::~DiskCache() { close(descriptor_); }

bool DiskCache::Read(uint64_t file, uint64_t offset, std::span<char> bytes) {
  while (!bytes.empty()) {
    std::unique_lock lock(mutex_);
    const auto found = turn_of_.find(Chunk(file, offset / kChunkBytes));
    if (found == turn_of_.end()) return false;
    const uint64_t turn = found->second;
    lock.unlock();
    const size_t count = std::min(bytes.size(), kChunkBytes - offset % kChunkBytes);
    const auto at = static_cast<off_t>(turn % capacity_ * kChunkBytes + offset % kChunkBytes);
    if (pread(descriptor_, bytes.data(), count, at) != static_cast<ssize_t>(count)) return false;
    lock.lock();
    if (turns_ > turn + capacity_) return false;  // It was written over meanwhile.
    offset += count;
    bytes = bytes.subspan(count);
  }
  return true;
}

void DiskCache::Write(uint64_t file, uint64_t offset, std::span<const char> bytes) {
  const std::lock_guard writing(write_mutex_);
  for (size_t done = 0; done < bytes.size(); done += kChunkBytes) {
    const Chunk chunk(file, (offset + done) / kChunkBytes);
    std::unique_lock lock(mutex_);
    if (turn_of_.contains(chunk)) continue;
    const uint64_t turn = turns_++;
    if (turn < capacity_) slots_.emplace_back();
    turn_of_.erase(std::exchange(slots_[turn % capacity_], {}));
    lock.unlock();
    const size_t count = std::min<size_t>(bytes.size() - done, kChunkBytes);
    const auto at = static_cast<off_t>(turn % capacity_ * kChunkBytes);
    if (pwrite(descriptor_, bytes.data() + done, count, at) != static_cast<ssize_t>(count)) return;
    lock.lock();
    slots_[turn % capacity_] = chunk;
    turn_of_[chunk] = turn;
  }
}

}  // namespace headcount::server
