// The time by which things expire. Tests put a clock of their own in place of the system's.
#pragma once

#include <chrono>
#include <cstdint>

namespace headcount {

// For measuring how long work takes, which no test needs to control.
using SteadyClock = std::chrono::steady_clock;

inline double SecondsSince(SteadyClock::time_point start) {
  return std::chrono::duration<double>(SteadyClock::now() - start).count();
}

class Clock {
 public:
  using Duration = std::chrono::nanoseconds;

  static const Clock& System() {
    static const Clock system;
    return system;
  }
  virtual ~Clock() = default;

  // Whole seconds since the Unix epoch. It can jump either way.
  virtual int64_t Now() const {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::floor<std::chrono::seconds>(now).count();
  }
  // From an arbitrary start. It never jumps, and means nothing to another process.
  virtual Duration Monotonic() const { return SteadyClock::now().time_since_epoch(); }
};

}  // namespace headcount
