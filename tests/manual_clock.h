// A clock that moves only when a test moves it.
#pragma once

#include <atomic>

#include "common/clock.h"

namespace headcount {

class ManualClock : public Clock {
 public:
  explicit ManualClock(int64_t now) : now_(now) {}

  int64_t Now() const override { return now_; }
  Duration Monotonic() const override { return std::chrono::seconds(elapsed_.load()); }

  // Time passes.
  void Advance(std::chrono::seconds by) {
    now_ += by.count();
    elapsed_ += by.count();
  }
  // Someone sets the clock, and no time passes.
  void Jump(std::chrono::seconds by) { now_ += by.count(); }

 private:
  std::atomic<int64_t> now_;
  std::atomic<int64_t> elapsed_ = 0;
};

}  // namespace headcount
