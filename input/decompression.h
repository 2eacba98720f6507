// The text of a file or pipe that may be compressed, which is known by how it starts.
#pragma once

#include "input/file.h"

namespace headcount::input {

enum class Codec : uint8_t { kGzip, kZstd, kBzip2 };

class Decompressor {
 public:
  virtual ~Decompressor() = default;

  // Takes from the front of both spans. True at the end of a stream, after which another may begin.
  virtual absl::StatusOr<bool> Run(std::span<const char>& input, std::span<char>& output) = 0;
};

// `file` must outlive the source.
absl::StatusOr<std::unique_ptr<ByteSource>> OpenText(const File& file, const Heartbeat& heartbeat);

}  // namespace headcount::input
