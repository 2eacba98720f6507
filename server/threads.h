// The two kinds of background thread that the server uses.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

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

// Runs all that has been posted before it is destroyed. With no threads, Post runs it.
class Workers {
 public:
  explicit Workers(size_t count) {
    for (size_t i = 0; i < count; ++i) {
      threads_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
    }
  }

  size_t size() const { return threads_.size(); }

  void Post(std::move_only_function<void()> task) {
    if (threads_.empty()) return task();
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    posted_.notify_one();
  }

 private:
  void Work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (posted_.wait(lock, stop, [&] { return !tasks_.empty(); })) {
      std::move_only_function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      std::exchange(task, nullptr)();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<std::move_only_function<void()>> tasks_;
  std::vector<std::jthread> threads_;
};

}  // namespace headcount::server
