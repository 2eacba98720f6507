// Removes what time has made old: windows, producers and the replies to requests. It also advances
// roll-ups, which remove detail.
//
// Nothing is removed by a time until the clock has shown it for a while of monotonic running, so a
// clock that jumps ahead and returns destroys nothing.
#pragma once

#include <deque>
#include <optional>

#include "server/catalog/catalog.h"

namespace headcount::server {

class Expiry {
 public:
  explicit Expiry(Catalog& catalog) : catalog_(catalog) {}

  // About once a second.
  void Tick();

 private:
  struct Sample {
    int64_t time;
    Clock::Duration until;  // When the next was taken.
  };

  void ReadClock();
  // The earliest time that the clock has shown in this while. None if it has not run so long.
  std::optional<int64_t> Settled(Clock::Duration period) const;
  absl::Status AgeWindows(const Counter& counter);

  Catalog& catalog_;
  const Clock::Duration started_ = catalog_.clock().Monotonic();
  Clock::Duration producers_due_ = started_;
  std::deque<Sample> samples_;  // Only those with no lower time after them, so they ascend.
};

// Advances the watermark in a counter's settings to `time`, which is the start of a window.
void AdvanceWatermark(int64_t time, internal::StoredCounter& stored);
// The same, as far as its retention asks at this time.
void AdvanceRetention(int64_t now, internal::StoredCounter& stored);

}  // namespace headcount::server
