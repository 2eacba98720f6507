#include "engine/cpu/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "common/host.h"

namespace headcount::on_cpu {
namespace {

// The loops of a batch follow each other closely, and waking a thread takes as long as many of
// them.
template <typename IsDone>
void SpinUntil(IsDone is_done) {
  const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(50);
  while (!is_done() && std::chrono::steady_clock::now() < until) {
  }
}

struct Job {
  Job(size_t count, absl::FunctionRef<void(size_t)> task) : count(count), task(task) {}

  // False if there was none left to start.
  bool RunOne() {
    const size_t index = started++;
    if (index >= count) return false;
    task(index);
    if (++ended == count) ended.notify_one();
    return true;
  }

  const size_t count;
  const absl::FunctionRef<void(size_t)> task;
  std::atomic<size_t> started = 0;
  std::atomic<uint32_t> ended = 0;
  std::atomic<bool> is_retired = false;
};

class Pool {
 public:
  Pool() {
    for (size_t i = 1; i < ThreadCount(); ++i) {
      workers_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
    }
  }

  void Run(size_t count, absl::FunctionRef<void(size_t)> task) {
    const auto job = std::make_shared<Job>(count, task);
    {
      const std::lock_guard lock(mutex_);
      jobs_.push_back(job);
      job_count_ = jobs_.size();
    }
    if (count >= ThreadCount()) wake_.notify_all();
    for (size_t i = 1; i < count && count < ThreadCount(); ++i) wake_.notify_one();
    while (job->RunOne()) {
    }
    Retire(job);
    SpinUntil([&] { return job->ended == count; });
    for (uint32_t ended = job->ended; ended != count; ended = job->ended) job->ended.wait(ended);
  }

 private:
  void Work(const std::stop_token& stop) {
    for (size_t turn = 0;; ++turn) {
      SpinUntil([&] { return job_count_ > 0; });
      std::unique_lock lock(mutex_);
      if (!wake_.wait(lock, stop, [&] { return !jobs_.empty(); })) return;
      // Taking turns keeps a long query from holding all workers while a batch waits.
      const std::shared_ptr<Job> job = jobs_[turn % jobs_.size()];
      lock.unlock();
      while (job->RunOne() && job_count_ == 1) {
      }
      if (job->started >= job->count) Retire(job);
    }
  }

  void Retire(const std::shared_ptr<Job>& job) {
    if (job->is_retired.exchange(true)) return;
    const std::lock_guard lock(mutex_);
    std::erase(jobs_, job);
    job_count_ = jobs_.size();
  }

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<std::shared_ptr<Job>> jobs_;
  std::atomic<size_t> job_count_ = 0;
  std::vector<std::jthread> workers_;
};

}  // namespace

size_t ThreadCount() { return HostCores(); }

void RunTasks(size_t count, absl::FunctionRef<void(size_t)> task) {
  if (count == 1) task(0);
  if (count <= 1) return;
  static Pool pool;
  pool.Run(count, task);
}

}  // namespace headcount::on_cpu
