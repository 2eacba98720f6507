// Shuts down the sockets that outstay their time, which ends any read or write that waits on them.
#pragma once

#include <sys/socket.h>

#include <map>
#include <mutex>

#include "common/clock.h"
#include "server/every.h"

namespace headcount::server {

class Deadlines {
 public:
  void Allow(int socket, SteadyClock::duration time) { Set(socket, SteadyClock::now() + time); }
  void AllowAnyTime(int socket) { Set(socket, SteadyClock::time_point::max()); }
  // Before it is closed.
  void Forget(int socket) {
    const std::lock_guard lock(mutex_);
    deadlines_.erase(socket);
  }
  // Whatever they are allowed, now or later.
  void EndAllIn(SteadyClock::duration time) {
    const std::lock_guard lock(mutex_);
    end_ = SteadyClock::now() + time;
  }

 private:
  void Set(int socket, SteadyClock::time_point deadline) {
    const std::lock_guard lock(mutex_);
    deadlines_[socket] = deadline;
  }
  void Enforce() {
    const std::lock_guard lock(mutex_);
    const SteadyClock::time_point now = SteadyClock::now();
    for (const auto& [socket, deadline] : deadlines_) {
      if (now >= std::min(deadline, end_)) shutdown(socket, SHUT_RDWR);
    }
  }

  std::mutex mutex_;
  std::map<int, SteadyClock::time_point> deadlines_;
  SteadyClock::time_point end_ = SteadyClock::time_point::max();
  std::jthread thread_ =
      Every(std::chrono::milliseconds(100), [this](const std::stop_token&) { Enforce(); });
};

}  // namespace headcount::server
