// Pieces of the object store's files on a local disk, where the oldest make way. They are in one
// file with no name, so nothing is left when the server ends, however it does.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"

namespace headcount::server {

class DiskCache {
 public:
  static constexpr uint64_t kChunkBytes = 64 << 10;

  // With no limit, it takes half of the free room. Null if that holds nothing.
  static absl::StatusOr<std::unique_ptr<DiskCache>> Open(const std::string& directory,
                                                         std::optional<uint64_t> limit);
  ~DiskCache();

  // False unless it has all the bytes.
  bool Read(uint64_t file, uint64_t offset, std::span<char> bytes);
  // Whole chunks, of which the file's last may be short. A failing disk only keeps them out.
  void Write(uint64_t file, uint64_t offset, std::span<const char> bytes);

 private:
  using Chunk = std::pair<uint64_t, uint64_t>;  // A file, and a number within it.

  DiskCache(int descriptor, uint64_t slots) : descriptor_(descriptor), capacity_(slots) {}

  const int descriptor_;
  const uint64_t capacity_;
  std::mutex write_mutex_;
  std::mutex mutex_;
  // Chunks take turns in a ring of slots: turn n has slot n % capacity until turn n + capacity.
  uint64_t turns_ = 0;
  absl::flat_hash_map<Chunk, uint64_t> turn_of_;
  std::vector<Chunk> slots_;
};

}  // namespace headcount::server
