// All that storage asks of the operating system, so that tests can make any of it fail.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace headcount::server {

// It stays usable after its name has been removed.
class File {
 public:
  virtual ~File() = default;

  virtual absl::StatusOr<uint64_t> Size() = 0;
  // Fails unless all the bytes are there.
  virtual absl::Status Read(uint64_t offset, std::span<char> bytes) = 0;
  virtual absl::Status Write(uint64_t offset, std::span<const char> bytes) = 0;
  virtual absl::Status Truncate(uint64_t size) = 0;
  virtual absl::Status Sync() = 0;
  // Of a file that has been removed and that nobody reads: frees its blocks a few at a time.
  // Freeing gigabytes at once can hold up other files' syncs for half a second.
  virtual void Discard() {}
};

// Names are durable after Sync, and a file's bytes after its own.
class Directory {
 public:
  enum class Mode : uint8_t { kReading, kExisting, kEmptied };

  virtual ~Directory() = default;

  virtual absl::StatusOr<std::vector<std::string>> List() = 0;
  virtual absl::StatusOr<std::unique_ptr<File>> Open(const std::string& name, Mode mode) = 0;
  virtual absl::Status Rename(const std::string& from, const std::string& to) = 0;
  virtual absl::Status Remove(const std::string& name) = 0;
  virtual absl::Status Sync() = 0;

  // Holds about this much room on the disk, or half of what is free if that is less, as far as the
  // file system can. It shrinks only when asked for 0, or for far less than it holds.
  virtual void Reserve(uint64_t /*bytes*/) {}

  struct Room {
    uint64_t free = 0;
    uint64_t total = 0;
  };
  // Of the file system, if that is known.
  virtual Room room() { return {}; }
};

// Creates the directory if need be, and keeps other processes out of it.
absl::StatusOr<std::unique_ptr<Directory>> LockDirectory(const std::string& path);
// The same for one that exists and will only be read. It may be on a read-only file system.
absl::StatusOr<std::unique_ptr<Directory>> LockForReading(const std::string& path);

}  // namespace headcount::server
