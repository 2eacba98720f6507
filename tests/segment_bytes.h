// A segment file in memory.
#pragma once

#include "engine/engine.h"

namespace headcount {

class SegmentBytes : public SegmentFile,
                     public SegmentSink,
                     public std::enable_shared_from_this<SegmentBytes> {
 public:
  std::string name() const override { return "the-file"; }
  absl::Status Read(uint64_t offset, std::span<char> to) const override {
    if (offset > bytes.size() || to.size() > bytes.size() - offset) {
      return absl::DataLossError("the-file is cut short");
    }
    bytes_read += bytes.copy(to.data(), to.size(), offset);
    return absl::OkStatus();
  }

  absl::Status Append(std::span<const char> more) override {
    bytes.append(more.data(), more.size());
    return absl::OkStatus();
  }
  absl::StatusOr<SegmentPlace> Cut() override {
    return SegmentPlace{shared_from_this(), std::exchange(cut_, bytes.size())};
  }

  std::string bytes;
  mutable std::atomic<uint64_t> bytes_read = 0;

 private:
  uint64_t cut_ = 0;
};

}  // namespace headcount
