// Lines from a string, which arrives a few bytes at a time.
#pragma once

#include "input/line_reader.h"

namespace headcount::input {

inline LineReader LinesOf(std::string_view text, size_t bytes_per_read) {
  struct Source : ByteSource {
    absl::StatusOr<size_t> Read(std::span<char> buffer) override {
      const size_t bytes = rest.copy(buffer.data(), std::min(buffer.size(), most));
      rest.remove_prefix(bytes);
      return bytes;
    }
    std::string_view rest;
    size_t most = 0;
  };
  auto source = std::make_unique<Source>();
  source->rest = text;
  source->most = bytes_per_read;
  return {"text", std::move(source)};
}

}  // namespace headcount::input
