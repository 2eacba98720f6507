// Writes the segments of one commit to the object store. A large one gets a file of its own, small
// ones share files, and if all together are small they stay inline.
#pragma once

#include <deque>

#include "server/cluster/remote_files.h"

namespace headcount::server {

class Upload : public SegmentOutput {
 public:
  // Tells the catalog of a file, before any of it is sent.
  using Register = std::function<absl::Status(uint64_t id)>;

  Upload(RemoteFiles& files, Register announce, size_t most_inline_bytes)
      : files_(files), register_(std::move(announce)), most_inline_bytes_(most_inline_bytes) {}
  ~Upload() override { AwaitAllBut(0); }

  absl::Status Append(std::span<const char> bytes) override;
  absl::StatusOr<SegmentPlace> Cut() override;
  void Abandon() override;
  absl::Status Finish() override;

 private:
  struct Output {
    std::shared_ptr<RemoteFile> file;
    std::shared_ptr<ObjectStore::Writer> writer;
    Array<char> bytes;  // Not yet written.
  };

  absl::Status Write(Output& output);
  // The object is finished while others are written.
  void End(Output& output);
  void AwaitAllBut(size_t count);

  RemoteFiles& files_;
  const Register register_;
  size_t most_inline_bytes_;
  Output own_;  // Has no file while its segment is small.
  Output shared_;
  std::deque<std::future<absl::Status>> ending_;
  absl::Status problem_;        // With a file whose segments have been cut already.
  std::shared_ptr<void> lent_;  // The last shared file's bytes, since moved segments are reopened.
};

}  // namespace headcount::server
