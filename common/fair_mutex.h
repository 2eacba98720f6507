// A first come, first served mutex, so that a busy writer cannot keep others out.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace headcount {

class FairMutex {
 public:
  void lock() {
    std::unique_lock lock(mutex_);
    const uint64_t ticket = issued_++;
    turned_.wait(lock, [&] { return serving_ == ticket; });
  }
  void unlock() {
    const std::lock_guard lock(mutex_);
    ++serving_;
    turned_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable turned_;
  uint64_t issued_ = 0;
  uint64_t serving_ = 0;
};

}  // namespace headcount
