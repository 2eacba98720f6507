// Device memory, counted against the budget.
//
// The files that include this are compiled once for each back end, with HEADCOUNT_DEVICE_HEADER
// naming that back end's Device. Pointers are to device memory unless they say otherwise.
#pragma once

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include HEADCOUNT_DEVICE_HEADER

namespace headcount::HEADCOUNT_BACKEND {

static_assert(DeviceQueue<Device>);

// One allocation. It is freed in the order of its device's queue.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Device& device, Budget& budget, size_t bytes)
      : device_(&device), budget_(&budget), bytes_(bytes) {
    if (bytes == 0) return;
    try {
      memory_ = device.Allocate(bytes);
    } catch (const Refusal&) {
      // Something else has taken memory that the limit counted on.
      budget.evict(bytes);
      memory_ = device.Allocate(bytes);
    }
    budget.ChargeDevice(static_cast<int64_t>(bytes));
  }
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(budget_, other.budget_);
    std::swap(memory_, other.memory_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Buffer() {
    if (memory_ == nullptr) return;
    device_->Free(memory_, bytes_);
    budget_->ChargeDevice(-static_cast<int64_t>(bytes_));
  }

  template <typename T>
  T* as() const {
    return static_cast<T*>(memory_);
  }
  size_t bytes() const { return bytes_; }

 private:
  Device* device_ = nullptr;
  Budget* budget_ = nullptr;
  void* memory_ = nullptr;
  size_t bytes_ = 0;
};

// Arrays that live until the end of a scope. A function returns arrays from its caller's Scratch
// and keeps the rest in a nested one.
class Scratch {
 public:
  using Interruption = std::function<absl::Status()>;

  // A query gives `interrupted`, which may be empty. Its allocations then throw Refusal when it is
  // interrupted or the budget is spent. A change draws on the room that tables leave free.
  Scratch(Device& device, Budget& budget, const Interruption* interrupted = nullptr)
      : device_(device), budget_(budget), interrupted_(interrupted) {}

  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (!held_.empty()) device_.Wait();
    buffers_.clear();
    if (passing_ != 0) budget_.ChargePassing(-passing_);
  }

  Scratch Nested() const { return {device_, budget_, interrupted_}; }

  Device* operator->() const { return &device_; }
  Budget& budget() const { return budget_; }

  void CheckInterruption() const {
    if (interrupted_ == nullptr || !*interrupted_) return;
    if (absl::Status status = (*interrupted_)(); !status.ok()) throw Refusal{std::move(status)};
  }

  // Memory that may outlive the scope.
  Buffer NewBuffer(size_t bytes) const {
    if (interrupted_ != nullptr) budget_.Require(bytes);
    if (bytes >= kLongWorkBytes) CheckInterruption();
    return {device_, budget_, bytes};
  }

  template <typename T>
  T* Take(size_t count) {
    const Buffer& buffer = buffers_.emplace_back(NewBuffer(count * sizeof(T)));
    if (interrupted_ == nullptr) {
      budget_.ChargePassing(static_cast<int64_t>(buffer.bytes()));
      passing_ += static_cast<int64_t>(buffer.bytes());
    }
    return buffer.as<T>();
  }

  // Keeps something until the scope has ended, and all work that was queued in it.
  void Hold(std::shared_ptr<const void> held) { held_.push_back(std::move(held)); }

  template <typename T>
  T* Filled(size_t count, uint8_t byte) {
    T* items = Take<T>(count);
    device_.Fill(items, byte, count * sizeof(T));
    return items;
  }

  // A copy of a host container. Where the device can read the host's memory, the original itself,
  // which must then stay as it is.
  template <typename Container>
  const typename Container::value_type* View(const Container& host) {
    if constexpr (Device::kSharesHostMemory) return host.data();
    return Copy(host);
  }

  template <typename Container>
  auto* Copy(const Container& host) {
    using T = std::remove_const_t<typename Container::value_type>;
    T* items = Take<T>(host.size());
    device_.Upload(items, host.data(), host.size() * sizeof(T));
    return items;
  }

  template <typename T>
  T Read(const T* item) const {
    T value;
    device_.Download(&value, item, sizeof(T));
    return value;
  }

  // Appends to a host container.
  template <typename T, typename Container>
  void ReadInto(Container& host, const T* items, size_t count) const {
    const size_t size = host.size();
    host.resize(size + count);
    device_.Download(host.data() + size, items, count * sizeof(T));
  }

  // Where to write the `count` items of a host container. Collect then brings them there.
  template <typename Container>
  auto* Target(Container& host, size_t count) {
    host.resize(count);
    if constexpr (Device::kSharesHostMemory) return host.data();
    return Take<typename Container::value_type>(count);
  }
  template <typename T, typename Container>
  void Collect(Container& host, const T* target) const {
    if (target != host.data()) device_.Download(host.data(), target, host.size() * sizeof(T));
  }

  // Turns `count` items into their offsets, and gives the total. The array has one more place,
  // where the total goes.
  template <typename T>
  T Scan(T* items, size_t count) const {
    ScanOnly(items, count);
    return Read(items + count);
  }
  template <typename T>
  void ScanOnly(T* items, size_t count) const {
    device_.ExclusiveSum(items, count + 1);
  }

  template <typename Key>
  SortArrays<Key> TakeSortArrays(size_t count) {
    return {Take<Key>(count), Take<Key>(count), Take<uint32_t>(count), Take<uint32_t>(count)};
  }

 private:
  static constexpr size_t kLongWorkBytes = size_t{1} << 16;

  Device& device_;
  Budget& budget_;
  const Interruption* interrupted_;
  std::vector<Buffer> buffers_;
  int64_t passing_ = 0;
  std::vector<std::shared_ptr<const void>> held_;
};

// So many cells keep the device busy, and their arrays stay in a processor's cache between loops.
inline uint32_t CellsAtOnce() { return 4096 * Device::BusyTeams(); }

// The size of a hash table that so many entries fill by half at most.
inline size_t SlotsFor(size_t entries) {
  return entries == 0 ? 0 : size_t{2} << BitWidth(entries - 1);
}

// The first index from `begin` up to `end` for which `before` is false, as std::partition_point.
template <typename Before>
HEADCOUNT_DEVICE uint32_t Bisect(uint32_t begin, uint32_t end, Before before) {
  while (begin < end) {
    const uint32_t middle = begin + (end - begin) / 2;
    if (before(middle)) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

}  // namespace headcount::HEADCOUNT_BACKEND
