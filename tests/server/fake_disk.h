// A directory in memory that can fill up, or lose what was not synced as a power cut would.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <random>

#include "server/storage/files.h"

namespace headcount::server {

class FakeDisk : public std::enable_shared_from_this<FakeDisk> {
 public:
  using Files = std::map<std::string, std::string>;

  static std::shared_ptr<FakeDisk> With(const Files& files = {});
  std::unique_ptr<Directory> Mount();

  // As a killed process would leave them.
  Files files() const;
  // All that was synced, and a random part of what was not, with holes in it.
  Files AfterPowerCut(std::mt19937_64& random) const;

  // Writes stop half way, or syncs fail and lose what was written.
  std::atomic<bool> is_full = false;
  std::atomic<bool> fails_syncs = false;
  // Called before each sync. Set it while nothing uses the disk.
  std::function<void()> before_sync;

 private:
  struct Inode {
    std::string bytes;
    std::string synced;
  };
  using Names = std::map<std::string, std::shared_ptr<Inode>>;
  class FakeFile;
  class FakeDirectory;

  mutable std::mutex mutex_;
  std::vector<Names> names_ = {{}};  // As last synced, and then after each change.
};

}  // namespace headcount::server
