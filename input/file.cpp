#include "input/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "common/status.h"
#include "common/text.h"

namespace headcount::input {
namespace {

constexpr int kPollMilliseconds = 100;
constexpr size_t kStartBytes = 16;

absl::Status SystemError(const File& file) {
  const int error = errno;
  return Error(
      error == ENOENT ? absl::StatusCode::kNotFound : absl::StatusCode::kFailedPrecondition,
      "cannot read {}: {}", file.name, std::generic_category().message(error));
}

absl::Status Changed(const File& file) {
  return Error(absl::StatusCode::kFailedPrecondition,
               "{} was replaced or cut short while it was being read", file.name);
}

class BytesInMemory final : public Content, public ByteSource {
 public:
  explicit BytesInMemory(std::string_view bytes) : rest_(bytes) {}

  absl::StatusOr<std::unique_ptr<ByteSource>> Open(uint64_t offset) const override {
    return std::make_unique<BytesInMemory>(rest_.substr(offset));
  }
  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    const size_t bytes = rest_.copy(buffer.data(), buffer.size());
    rest_.remove_prefix(bytes);
    return bytes;
  }

 private:
  std::string_view rest_;
};

class StoredSource final : public ByteSource {
 public:
  StoredSource(const File& file, Heartbeat heartbeat, uint64_t offset)
      : file_(file), heartbeat_(std::move(heartbeat)), position_(offset) {}
  ~StoredSource() override {
    if (descriptor_ >= 0) close(descriptor_);
  }

  absl::Status Open() {
    if (file_.content != nullptr) {
      HEADCOUNT_ASSIGN(content_, file_.content->Open(position_));
      return absl::OkStatus();
    }
    // Without O_NONBLOCK, opening a named pipe waits for its writer and misses the heartbeat.
    descriptor_ = file_.path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(file_.path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat info = {};
    if (descriptor_ < 0 || fstat(descriptor_, &info) != 0) return SystemError(file_);
    return file_.regular && info.st_ino != file_.inode ? Changed(file_) : absl::OkStatus();
  }

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    while (true) {
      if (heartbeat_) HEADCOUNT_TRY(heartbeat_(std::exchange(unreported_, 0)));
      ssize_t bytes = 0;
      if (content_ != nullptr) {
        HEADCOUNT_ASSIGN(bytes, content_->Read(buffer));
      } else {
        bytes = file_.regular ? ReadFile(buffer) : ReadPipe(buffer);
      }
      if (bytes < 0 && (errno == EINTR || errno == EAGAIN)) continue;
      if (bytes < 0) return SystemError(file_);
      if (bytes == 0 && position_ < file_.size) return Changed(file_);
      unreported_ = static_cast<uint64_t>(bytes);
      position_ += unreported_;
      return static_cast<size_t>(bytes);
    }
  }

 private:
  ssize_t ReadFile(std::span<char> buffer) const {
    return pread(descriptor_, buffer.data(),
                 std::min<uint64_t>(buffer.size(), file_.size - position_),
                 static_cast<off_t>(file_.start + position_));
  }

  ssize_t ReadPipe(std::span<char> buffer) const {
    pollfd request{.fd = descriptor_, .events = POLLIN, .revents = 0};
    const int ready = poll(&request, 1, kPollMilliseconds);
    if (ready == 0) errno = EAGAIN;
    return ready > 0 ? read(descriptor_, buffer.data(), buffer.size()) : -1;
  }

  const File& file_;
  int descriptor_ = -1;
  std::unique_ptr<ByteSource> content_;
  Heartbeat heartbeat_;
  uint64_t position_;
  uint64_t unreported_ = 0;
};

}  // namespace

absl::StatusOr<File> FindFile(const std::string& path) {
  const bool standard = path == "-";
  File file{.path = path, .name = standard ? "standard input" : Printable(path)};
  struct stat info = {};
  if (standard ? fstat(STDIN_FILENO, &info) != 0
               : stat(path.c_str(), &info) != 0 || access(path.c_str(), R_OK) != 0) {
    return SystemError(file);
  }
  if (S_ISDIR(info.st_mode))
    return Invalid("{} is a folder, which must be the only input of its run", file.name);
  if (S_ISREG(info.st_mode)) {
    const off_t start = standard ? lseek(STDIN_FILENO, 0, SEEK_CUR) : 0;
    file.regular = true;
    file.start = static_cast<uint64_t>(std::clamp<off_t>(start, 0, info.st_size));
    file.size = static_cast<uint64_t>(info.st_size) - file.start;
    file.inode = info.st_ino;
  }
  return file;
}

absl::StatusOr<std::unique_ptr<ByteSource>> OpenStored(const File& file, Heartbeat heartbeat,
                                                       uint64_t offset) {
  auto source = std::make_unique<StoredSource>(file, std::move(heartbeat), offset);
  HEADCOUNT_TRY(source->Open());
  return source;
}

absl::StatusOr<std::string> ReadStart(const File& file) {
  HEADCOUNT_ASSIGN(const auto source, OpenStored(file, nullptr));
  std::string start(kStartBytes, '\0');
  HEADCOUNT_ASSIGN(const size_t bytes, source->Read(start));
  start.resize(bytes);
  return start;
}

File FileInMemory(const std::string& name, std::string_view bytes) {
  return {.name = name,
          .regular = true,
          .size = bytes.size(),
          .content = std::make_shared<BytesInMemory>(bytes)};
}

}  // namespace headcount::input
