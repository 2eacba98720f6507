#include "input/byte_source.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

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
constexpr size_t kCompressedBytes = size_t{64} << 10;
constexpr std::string_view kGzipMagic = "\x1f\x8b";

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

class StoredSource final : public ByteSource {
 public:
  StoredSource(const File& file, int descriptor, Heartbeat heartbeat, uint64_t offset)
      : file_(file), descriptor_(descriptor), heartbeat_(std::move(heartbeat)), position_(offset) {}
  ~StoredSource() override { close(descriptor_); }

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    while (true) {
      HEADCOUNT_TRY(heartbeat_(std::exchange(unreported_, 0)));
      const ssize_t bytes = file_.regular ? ReadFile(buffer) : ReadPipe(buffer);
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
  int descriptor_;
  Heartbeat heartbeat_;
  uint64_t position_;
  uint64_t unreported_ = 0;
};

// zlib's own gzread does the same, but waits until its buffer is full, which a slow pipe cannot.
class TextSource final : public ByteSource {
 public:
  TextSource(const File& file, std::unique_ptr<ByteSource> stored)
      : file_(file), stored_(std::move(stored)), input_(kCompressedBytes) {}
  ~TextSource() override { inflateEnd(&stream_); }

  absl::Status Start() {
    do {
      HEADCOUNT_TRY(Fill());
    } while (!ended_ && stream_.avail_in == 1 && input_[0] == kGzipMagic[0]);
    gzipped_ = std::string_view(input_.data(), stream_.avail_in).starts_with(kGzipMagic);
    if (gzipped_ && inflateInit2(&stream_, MAX_WBITS + 16) != Z_OK) {
      return absl::ResourceExhaustedError("zlib has no memory");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    if (gzipped_) return Inflate(buffer);
    if (stream_.avail_in == 0 && !ended_) return stored_->Read(buffer);
    const size_t bytes = std::min<size_t>(buffer.size(), stream_.avail_in);
    std::memcpy(buffer.data(), stream_.next_in, bytes);
    stream_.next_in += bytes;
    stream_.avail_in -= static_cast<uInt>(bytes);
    return bytes;
  }

  bool is_compressed() const override { return gzipped_; }

 private:
  // Adds to the unread input, which must be empty or at the start of `input_`.
  absl::Status Fill() {
    HEADCOUNT_ASSIGN(const size_t bytes,
                     stored_->Read(std::span(input_).subspan(stream_.avail_in)));
    stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
    stream_.avail_in += static_cast<uInt>(bytes);
    ended_ = bytes == 0;
    return absl::OkStatus();
  }

  absl::StatusOr<size_t> Inflate(std::span<char> buffer) {
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = static_cast<uInt>(buffer.size());
    while (true) {
      if (stream_.total_in == 0) SkipZeros();
      const int result = inflate(&stream_, Z_SYNC_FLUSH);
      if (result == Z_STREAM_END) {
        inflateReset(&stream_);  // Joined gzip files are one gzip file.
      } else if (result != Z_OK && result != Z_BUF_ERROR) {
        return Damaged(stream_.msg != nullptr ? stream_.msg : zError(result));
      }
      if (stream_.avail_out < buffer.size()) return buffer.size() - stream_.avail_out;
      if (stream_.avail_in > 0) continue;
      HEADCOUNT_TRY(Fill());
      if (ended_ && stream_.total_in > 0) return Damaged("it ends too soon");
      if (ended_) return 0;
    }
  }

  // Tapes and block devices pad a file with zeros, with which no gzip member starts.
  void SkipZeros() {
    for (; stream_.avail_in > 0 && *stream_.next_in == 0; --stream_.avail_in) ++stream_.next_in;
  }

  absl::Status Damaged(std::string_view reason) const {
    return Error(absl::StatusCode::kDataLoss, "{} is a damaged gzip file: {}", file_.name, reason);
  }

  const File& file_;
  std::unique_ptr<ByteSource> stored_;
  std::vector<char> input_;
  z_stream stream_{};
  bool gzipped_ = false;
  bool ended_ = false;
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
  if (S_ISDIR(info.st_mode)) return Invalid("{} is a directory; name the files in it", file.name);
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
  // Without O_NONBLOCK, opening a named pipe waits for its writer and misses the heartbeat.
  const int descriptor = file.path == "-"
                             ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                             : open(file.path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return SystemError(file);
  std::unique_ptr<ByteSource> source =
      std::make_unique<StoredSource>(file, descriptor, std::move(heartbeat), offset);
  struct stat info = {};
  if (fstat(descriptor, &info) != 0) return SystemError(file);
  if (file.regular && info.st_ino != file.inode) return Changed(file);
  return source;
}

absl::StatusOr<std::unique_ptr<ByteSource>> OpenText(const File& file, const Heartbeat& heartbeat) {
  HEADCOUNT_ASSIGN(auto stored, OpenStored(file, heartbeat));
  auto text = std::make_unique<TextSource>(file, std::move(stored));
  HEADCOUNT_TRY(text->Start());
  return std::unique_ptr<ByteSource>(std::move(text));
}

}  // namespace headcount::input
