// One input, and its bytes as they are stored.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace headcount::input {

class ByteSource {
 public:
  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  // Waits for at least one byte and returns how many there are, or 0 at the end.
  virtual absl::StatusOr<size_t> Read(std::span<char> buffer) = 0;
  virtual bool is_compressed() const { return false; }
};

// The bytes of an input that is not on this machine's file system.
class Content {
 public:
  virtual ~Content() = default;

  virtual absl::StatusOr<std::unique_ptr<ByteSource>> Open(uint64_t offset) const = 0;
  // Differs whenever the bytes do, and spares reading them all. Empty if there is no such thing.
  virtual absl::StatusOr<std::string> Version() const { return ""; }
};

// One of the inputs, as it was when the read began.
struct File {
  std::string path;  // "-" is standard input.
  std::string name;  // For messages.
  // A regular file can be read many times, and always gives the same `size` bytes from `start`
  // even if it has grown since. Anything else is called a pipe.
  bool regular = false;
  uint64_t start = 0;
  uint64_t size = 0;
  ino_t inode = 0;
  std::shared_ptr<const Content> content;
  std::string name_in_folder;  // If it was found in one. See Folder.
};

// Opens nothing, so it neither waits for a pipe nor disturbs it.
absl::StatusOr<File> FindFile(const std::string& path);
// `bytes` must outlive it.
File FileInMemory(const std::string& name, std::string_view bytes);

// Called before every read, and ten times a second while a pipe is silent, with the number of
// stored bytes read since the last call. An error ends the read. It may be null.
using Heartbeat = std::function<absl::Status(uint64_t new_bytes)>;

// `file` must outlive the source. Only a regular one can be read from an offset.
absl::StatusOr<std::unique_ptr<ByteSource>> OpenStored(const File& file, Heartbeat heartbeat,
                                                       uint64_t offset = 0);
// The first few bytes of a regular file.
absl::StatusOr<std::string> ReadStart(const File& file);

}  // namespace headcount::input
