// A thread for work that comes round again.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace headcount::server {

// Runs `task` now and after every pause, until it is destroyed.
inline std::jthread Every(std::chrono::milliseconds pause,
                          std::function<void(const std::stop_token&)> task) {
  return std::jthread([pause, task = std::move(task)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any never;
    std::unique_lock lock(mutex);
    while (!stop.stop_requested()) {
      task(stop);
      never.wait_for(lock, stop, pause, [] { return false; });
    }
  });
}

}  // namespace headcount::server
