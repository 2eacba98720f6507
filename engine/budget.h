// The one memory limit of an engine, and what counts against it.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <utility>

#include "absl/status/statusor.h"
#include "common/text.h"

namespace headcount {

// Thrown inside a back end, and turned back into a status at its edge.
struct Refusal {
  absl::Status status;
};

// Gives what `work` returns, or the status of the Refusal that it throws. Nothing stands for OK.
template <typename Work, typename Result = std::invoke_result_t<Work>>
std::conditional_t<std::is_void_v<Result>, absl::Status, Result> Catching(Work work) {
  try {
    if constexpr (std::is_void_v<Result>) {
      work();
      return absl::OkStatus();
    } else {
      return work();
    }
  } catch (const Refusal& refusal) {
    return refusal.status;
  }
}

inline void OrThrow(absl::Status status) {
  if (!status.ok()) throw Refusal{std::move(status)};
}
template <typename T>
T OrThrow(absl::StatusOr<T> result) {
  OrThrow(result.status());
  return *std::move(result);
}

inline absl::Status MemoryIsFull(const char* whose, uint64_t limit) {
  return absl::ResourceExhaustedError(
      std::string(whose) + " memory limit of " + FormatBytes(limit) +
      " is reached; delete cells, shorten retention or raise the limit");
}

// What one table holds in memory, and its own limit.
struct Account {
  std::atomic<uint64_t> limit = 0;     // 0: none.
  std::atomic<uint64_t> tables = 0;    // Hot and frozen.
  std::atomic<uint64_t> resident = 0;  // Segments that are in no file.
  std::atomic<uint64_t> cached = 0;

  uint64_t state() const { return tables + resident; }
};

// Ingest buffers come off the limit first. State and the cache may fill three quarters of the rest,
// so that there is always room to apply a batch and to answer a query. The cache gives way to both.
class Budget {
 public:
  explicit Budget(uint64_t limit) : limit_(limit) {}

  uint64_t limit() const { return limit_; }
  uint64_t used() const { return device_ + host_ + staging_; }
  uint64_t device() const { return device_; }
  uint64_t host() const { return host_; }
  uint64_t staging() const { return staging_; }
  uint64_t state() const { return state_; }
  uint64_t cached() const { return cached_; }
  // What a query could take now.
  uint64_t available() const { return limit_ + cached() - std::min(limit_ + cached(), Lasting()); }
  uint64_t state_limit() const { return (limit_ - std::min(limit_, staging())) / 4 * 3; }

  // Each takes a signed change.
  void ChargeDevice(int64_t bytes) { device_ += bytes; }
  void ChargeHost(int64_t bytes) { host_ += bytes; }
  void ChargeStaging(int64_t bytes) { staging_ += bytes; }
  // What tables hold or keep free, and segments that are in no file. It is a share of the memory
  // charged above, not more.
  void ChargeState(int64_t bytes) { state_ += bytes; }

  // Likewise shares. A change takes its scratch whatever else is running and soon gives it back, so
  // that is no reason to refuse a query.
  void ChargePassing(int64_t bytes) { passing_ += bytes; }
  void ChargeCached(int64_t bytes) { cached_ += bytes; }

  // Frees about this much that can be read again. The cache sets it.
  std::function<void(uint64_t bytes)> evict = [](uint64_t /*bytes*/) {};

  // Throws unless a query may take this much more.
  void Require(uint64_t bytes) const {
    if (const uint64_t wanted = Lasting() + bytes; wanted > limit_ && bytes < limit_) {
      evict(wanted - limit_);
    }
    if (Lasting() + bytes <= limit_) return;
    throw Refusal{absl::ResourceExhaustedError(
        "the query needs more memory than --memory-limit leaves free; select fewer cells or rows, "
        "or try again when other queries have ended")};
  }

 private:
  uint64_t Lasting() const {
    const uint64_t all = used();
    return all - std::min<uint64_t>(all, passing_);
  }

  const uint64_t limit_;
  std::atomic<uint64_t> passing_ = 0;
  std::atomic<uint64_t> device_ = 0;
  std::atomic<uint64_t> host_ = 0;
  std::atomic<uint64_t> staging_ = 0;
  std::atomic<uint64_t> state_ = 0;
  std::atomic<uint64_t> cached_ = 0;
};

// Host memory that a query's result holds. The budget must outlive it.
class Charge {
 public:
  Charge() = default;
  Charge(Charge&& other) noexcept
      : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
  Charge& operator=(Charge&& other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Charge() {
    if (bytes_ != 0) budget_->ChargeHost(-bytes_);
  }

  void Add(Budget& budget, int64_t bytes) {
    budget.Require(bytes);
    budget.ChargeHost(bytes);
    budget_ = &budget;
    bytes_ += bytes;
  }

 private:
  Budget* budget_ = nullptr;
  int64_t bytes_ = 0;
};

}  // namespace headcount
