#include "server/storage/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <future>
#include <mutex>
#include <thread>

#include "common/status.h"

namespace headcount::server {
namespace {

// These two are the directory's own, and no part of the store.
constexpr char kLockFile[] = "LOCK";
constexpr char kReserveFile[] = "RESERVE";

constexpr size_t kPageBytes = 4096;
constexpr size_t kLeastDirectBytes = size_t{256} << 10;
// The disk takes each piece of a large write while the next is copied.
constexpr size_t kPieceBytes = size_t{16} << 20;
constexpr off_t kDiscardBytes = off_t{16} << 20;
constexpr std::chrono::milliseconds kDiscardPause(5);

absl::Status Check(bool succeeded, std::string_view doing, std::string_view name) {
  if (succeeded) return absl::OkStatus();
  return Error(absl::StatusCode::kUnavailable, "cannot {} {}: {}", doing, name,
               std::strerror(errno));
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  operator int() const { return number_; }

 private:
  int number_;
};

absl::Status Lock(int descriptor, const std::string& path) {
  if (flock(descriptor, LOCK_EX | LOCK_NB) == 0) return absl::OkStatus();
  if (errno == EWOULDBLOCK) return absl::FailedPreconditionError("it is in use by another server");
  return Check(false, "lock", path);
}

class PosixFile : public File {
 public:
  PosixFile(Descriptor descriptor, Descriptor direct, std::string name)
      : descriptor_(std::move(descriptor)), direct_(std::move(direct)), name_(std::move(name)) {}

  absl::StatusOr<uint64_t> Size() override {
    struct stat facts{};
    HEADCOUNT_TRY(Check(fstat(descriptor_, &facts) == 0, "measure", name_));
    return facts.st_size;
  }

  absl::Status Read(uint64_t offset, std::span<char> bytes) override {
    while (!bytes.empty()) {
      errno = ENODATA;
      const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), offset);
      HEADCOUNT_TRY(Check(count > 0, "read", name_));
      offset += count;
      bytes = bytes.subspan(count);
    }
    return absl::OkStatus();
  }

  // The whole pages of a large write go past the page cache, which is nearly twice as fast.
  absl::Status Write(uint64_t offset, std::span<const char> bytes) override {
    if (direct_ < 0 || bytes.size() < kLeastDirectBytes) return WriteTo(descriptor_, offset, bytes);
    const size_t begin = -offset % kPageBytes;
    const size_t end = bytes.size() - (offset + bytes.size()) % kPageBytes;
    HEADCOUNT_TRY(WriteTo(descriptor_, offset, bytes.first(begin)));
    if (reinterpret_cast<uintptr_t>(bytes.data() + begin) % kPageBytes == 0) {
      HEADCOUNT_TRY(WriteTo(direct_, offset + begin, bytes.subspan(begin, end - begin)));
      return WriteTo(descriptor_, offset + end, bytes.subspan(end));
    }
    if (aligned_ == nullptr) aligned_ = std::make_unique_for_overwrite<Piece[]>(2);
    const auto stage = [&](size_t at) {
      char* piece = aligned_[(at - begin) / kPieceBytes % 2].bytes;
      const size_t length = std::min(kPieceBytes, end - at);
      std::memcpy(piece, bytes.data() + at, length);
      return std::span(piece, length);
    };
    std::span<char> piece = stage(begin);
    for (size_t at = begin; at < end; at += kPieceBytes) {
      std::future<std::span<char>> next;
      if (at + kPieceBytes < end) next = std::async(std::launch::async, stage, at + kPieceBytes);
      HEADCOUNT_TRY(WriteTo(direct_, offset + at, piece));
      if (next.valid()) piece = next.get();
    }
    return WriteTo(descriptor_, offset + end, bytes.subspan(end));
  }

  absl::Status Truncate(uint64_t size) override {
    return Check(ftruncate(descriptor_, size) == 0, "truncate", name_);
  }

  absl::Status Sync() override { return Check(fdatasync(descriptor_) == 0, "sync", name_); }

  void Discard() override {
    struct stat facts{};
    if (fstat(descriptor_, &facts) != 0 || facts.st_nlink > 0) return;
    for (off_t size = facts.st_size - kDiscardBytes; size > 0; size -= kDiscardBytes) {
      if (ftruncate(descriptor_, size) != 0) return;
      std::this_thread::sleep_for(kDiscardPause);
    }
  }

 private:
  absl::Status WriteTo(int descriptor, uint64_t offset, std::span<const char> bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = pwrite(descriptor, bytes.data(), bytes.size(), offset);
      HEADCOUNT_TRY(Check(count > 0, "write", name_));
      offset += count;
      bytes = bytes.subspan(count);
    }
    return absl::OkStatus();
  }

  struct alignas(kPageBytes) Piece {
    char bytes[kPieceBytes];
  };

  Descriptor descriptor_;
  Descriptor direct_;  // Not open if the file system lacks O_DIRECT.
  std::string name_;
  std::unique_ptr<Piece[]> aligned_;
};

class PosixDirectory : public Directory {
 public:
  PosixDirectory(Descriptor descriptor, Descriptor lock, std::string path)
      : descriptor_(std::move(descriptor)), lock_(std::move(lock)), path_(std::move(path)) {}
  ~PosixDirectory() override {
    if (reserved_ > 0) unlinkat(descriptor_, kReserveFile, 0);
  }

  absl::StatusOr<std::vector<std::string>> List() override {
    std::vector<std::string> names;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(path_, error)) {
      std::string name = entry.path().filename();
      if (name != kLockFile && name != kReserveFile) names.push_back(std::move(name));
    }
    HEADCOUNT_TRY(Check(!error, "list", path_));
    return names;
  }

  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& name, Mode mode) override {
    const int flags = (mode == Mode::kReading ? O_RDONLY : O_RDWR) | O_CLOEXEC |
                      (mode == Mode::kEmptied ? O_CREAT | O_TRUNC : 0);
    Descriptor file(openat(descriptor_, name.c_str(), flags, 0600));
    HEADCOUNT_TRY(Check(file >= 0, "open", name));
    Descriptor direct(mode == Mode::kReading
                          ? -1
                          : openat(descriptor_, name.c_str(), O_WRONLY | O_DIRECT | O_CLOEXEC));
    return std::make_unique<PosixFile>(std::move(file), std::move(direct), name);
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    return Check(renameat(descriptor_, from.c_str(), descriptor_, to.c_str()) == 0, "rename", from);
  }
  absl::Status Remove(const std::string& name) override {
    return Check(unlinkat(descriptor_, name.c_str(), 0) == 0, "remove", name);
  }
  absl::Status Sync() override { return Check(fsync(descriptor_) == 0, "sync", "the directory"); }

  Room room() override {
    struct statvfs disk{};
    if (fstatvfs(descriptor_, &disk) != 0) return {};
    return {disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize};
  }

  void Reserve(uint64_t bytes) override {
    const std::lock_guard lock(reserve_mutex_);
    if (bytes < reserved_ / 4 || bytes == 0) {
      unlinkat(descriptor_, kReserveFile, 0);
      reserved_ = 0;
    }
    if (bytes <= reserved_) return;
    bytes = std::min(bytes + bytes / 8, (room().free + reserved_) / 2);
    if (bytes <= reserved_) return;
    const Descriptor file(openat(descriptor_, kReserveFile, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    // With a length of 0 it costs a copy of the directory nothing.
    if (fallocate(file, FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(bytes)) == 0) reserved_ = bytes;
  }

 private:
  Descriptor descriptor_;
  Descriptor lock_;
  std::mutex reserve_mutex_;
  uint64_t reserved_ = 0;
  std::string path_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Directory>> LockDirectory(const std::string& path) {
  std::error_code error;
  const bool is_new = std::filesystem::create_directories(path, error);
  errno = error.value();
  HEADCOUNT_TRY(Check(!error, "create", path));
  Descriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  HEADCOUNT_TRY(Check(directory >= 0, "open", path));
  if (is_new) {
    const Descriptor parent(openat(directory, "..", O_RDONLY | O_CLOEXEC));
    HEADCOUNT_TRY(Check(fchmod(directory, 0700) == 0 && fsync(parent) == 0, "create", path));
  }
  // Release 0.1.0 locks the directory itself, which other clients of NFS do not see.
  HEADCOUNT_TRY(Lock(directory, path));
  Descriptor lock(openat(directory, kLockFile, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  HEADCOUNT_TRY(Check(lock >= 0, "lock", path));
  HEADCOUNT_TRY(Lock(lock, path));
  return std::make_unique<PosixDirectory>(std::move(directory), std::move(lock), path);
}

absl::StatusOr<std::unique_ptr<Directory>> LockForReading(const std::string& path) {
  Descriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  HEADCOUNT_TRY(Check(directory >= 0, "open", path));
  HEADCOUNT_TRY(Lock(directory, path));
  Descriptor lock(openat(directory, kLockFile, O_RDWR | O_CLOEXEC));
  if (lock >= 0) HEADCOUNT_TRY(Lock(lock, path));
  return std::make_unique<PosixDirectory>(std::move(directory), std::move(lock), path);
}

}  // namespace headcount::server
