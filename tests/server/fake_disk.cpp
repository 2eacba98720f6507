#include "tests/server/fake_disk.h"

namespace headcount::server {

class FakeDisk::FakeFile : public File {
 public:
  FakeFile(std::shared_ptr<FakeDisk> disk, std::shared_ptr<Inode> inode)
      : disk_(std::move(disk)), inode_(std::move(inode)) {}

  absl::StatusOr<uint64_t> Size() override {
    const std::lock_guard lock(disk_->mutex_);
    return inode_->bytes.size();
  }

  absl::Status Read(uint64_t offset, std::span<char> bytes) override {
    const std::lock_guard lock(disk_->mutex_);
    if (offset + bytes.size() > inode_->bytes.size()) return absl::UnavailableError("short read");
    inode_->bytes.copy(bytes.data(), bytes.size(), offset);
    return absl::OkStatus();
  }

  absl::Status Write(uint64_t offset, std::span<const char> bytes) override {
    const std::lock_guard lock(disk_->mutex_);
    const bool fails = disk_->is_full && offset + bytes.size() > inode_->bytes.size();
    if (fails) bytes = bytes.first(bytes.size() / 2);
    if (bytes.empty() && !fails) return absl::OkStatus();
    inode_->bytes.resize(std::max(inode_->bytes.size(), offset + bytes.size()));
    std::copy(bytes.begin(), bytes.end(), inode_->bytes.data() + offset);
    return fails ? absl::UnavailableError("no space left") : absl::OkStatus();
  }

  absl::Status Truncate(uint64_t size) override {
    const std::lock_guard lock(disk_->mutex_);
    inode_->bytes.resize(size);
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    if (disk_->before_sync) disk_->before_sync();
    const std::lock_guard lock(disk_->mutex_);
    if (disk_->fails_syncs) {
      const size_t size = inode_->bytes.size();
      (inode_->bytes = inode_->synced).resize(size);
      return absl::UnavailableError("input/output error");
    }
    inode_->synced = inode_->bytes;
    return absl::OkStatus();
  }

 private:
  const std::shared_ptr<FakeDisk> disk_;
  const std::shared_ptr<Inode> inode_;
};

class FakeDisk::FakeDirectory : public Directory {
 public:
  explicit FakeDirectory(std::shared_ptr<FakeDisk> disk) : disk_(std::move(disk)) {}

  absl::StatusOr<std::vector<std::string>> List() override {
    std::vector<std::string> names;
    for (const auto& [name, bytes] : disk_->files()) names.push_back(name);
    return names;
  }

  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& name, Mode mode) override {
    const std::lock_guard lock(disk_->mutex_);
    if (mode == Mode::kEmptied) Next()[name] = std::make_shared<Inode>();
    if (!disk_->names_.back().contains(name)) return absl::UnavailableError("no such file");
    return std::make_unique<FakeFile>(disk_, disk_->names_.back()[name]);
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    const std::lock_guard lock(disk_->mutex_);
    Names& names = Next();
    names[to] = names.extract(from).mapped();
    return absl::OkStatus();
  }

  absl::Status Remove(const std::string& name) override {
    const std::lock_guard lock(disk_->mutex_);
    Next().erase(name);
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    if (disk_->before_sync) disk_->before_sync();
    const std::lock_guard lock(disk_->mutex_);
    disk_->names_.erase(disk_->names_.begin(), disk_->names_.end() - 1);
    return absl::OkStatus();
  }

 private:
  Names& Next() { return disk_->names_.emplace_back(Names(disk_->names_.back())); }

  const std::shared_ptr<FakeDisk> disk_;
};

std::shared_ptr<FakeDisk> FakeDisk::With(const Files& files) {
  auto disk = std::make_shared<FakeDisk>();
  for (const auto& [name, bytes] : files) {
    disk->names_[0][name] = std::make_shared<Inode>(Inode{bytes, bytes});
  }
  return disk;
}

std::unique_ptr<Directory> FakeDisk::Mount() {
  return std::make_unique<FakeDirectory>(shared_from_this());
}

FakeDisk::Files FakeDisk::files() const {
  const std::lock_guard lock(mutex_);
  Files files;
  for (const auto& [name, inode] : names_.back()) files[name] = inode->bytes;
  return files;
}

FakeDisk::Files FakeDisk::AfterPowerCut(std::mt19937_64& random) const {
  const std::lock_guard lock(mutex_);
  Files files;
  for (const auto& [name, inode] : names_[random() % names_.size()]) {
    std::string& left = files[name] = inode->synced;
    if (random() % 2 == 0) continue;
    left = inode->bytes;
    if (left.size() <= inode->synced.size()) continue;
    const size_t unsynced = left.size() - inode->synced.size();
    left[inode->synced.size() + random() % unsynced] = 0;
    left.resize(left.size() - random() % unsynced);
  }
  return files;
}

}  // namespace headcount::server
