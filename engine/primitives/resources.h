// What the tables and queries of one engine share.
#pragma once

#include <mutex>

#include "engine/primitives/scratch.h"

namespace headcount::HEADCOUNT_BACKEND {

class Resources {
 public:
  explicit Resources(uint64_t limit) : budget(limit), cache(budget) {}

  // A queue that nobody else is using.
  std::shared_ptr<Device> Borrow() {
    std::unique_lock lock(mutex_);
    std::unique_ptr<Device> device;
    if (!idle_.empty()) {
      device = std::move(idle_.back());
      idle_.pop_back();
    }
    lock.unlock();
    if (device == nullptr) device = std::make_unique<Device>();
    return {device.release(), [this](Device* returned) {
              const std::lock_guard relock(mutex_);
              idle_.emplace_back(returned);
            }};
  }

  // Gives what plan(scratch) returns on a borrowed queue, or the status of its Refusal.
  template <typename Result, typename Plan>
  Result Run(const Query& query, Plan plan) {
    return Catching([&]() -> Result {
      const std::shared_ptr<Device> device = Borrow();
      Scratch scratch(*device, budget, &query.interrupted);
      return plan(scratch);
    });
  }

  Budget budget;
  Cache cache;

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Device>> idle_;
};

inline DeviceBytes Share(Buffer buffer) {
  const auto owner = std::make_shared<Buffer>(std::move(buffer));
  return {owner, owner->as<char>()};
}

}  // namespace headcount::HEADCOUNT_BACKEND
