// Memory, loops and atomics on the host's cores. engine/primitives/device.h has the contract.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>

#include "engine/cpu/thread_pool.h"
#include "engine/primitives/device.h"

#define HEADCOUNT_BACKEND on_cpu
// Marks a lambda that a loop runs, and a function that such a lambda calls.
#define HEADCOUNT_KERNEL
#define HEADCOUNT_DEVICE inline
// Marks a variable of which a team has one copy.
#define HEADCOUNT_TEAM_SHARED

namespace headcount::on_cpu {

// Access to memory that any thread may be changing.
struct Everyone {
  template <typename T>
  static T Load(T* at) {
    return std::atomic_ref(*at).load(std::memory_order_relaxed);
  }
  template <typename T>
  static T LoadFresh(T* at) {
    return Load(at);
  }
  template <typename T>
  static void Store(T* at, T value) {
    std::atomic_ref(*at).store(value, std::memory_order_relaxed);
  }
  // These return what was there before.
  template <typename T>
  static T CompareSwap(T* at, T expected, T value) {
    std::atomic_ref(*at).compare_exchange_strong(expected, value, std::memory_order_relaxed);
    return expected;
  }
  template <typename T>
  static T Add(T* at, T value) {
    return std::atomic_ref(*at).fetch_add(value, std::memory_order_relaxed);
  }

  template <typename T>
  static T Or(T* at, T bits) {
    return std::atomic_ref(*at).fetch_or(bits, std::memory_order_relaxed);
  }
  template <typename T>
  static void Min(T* at, T value) {
    for (T seen = Load(at); value < seen;) seen = CompareSwap(at, seen, value);
  }
  template <typename T>
  static void Max(T* at, T value) {
    for (T seen = Load(at); value > seen;) seen = CompareSwap(at, seen, value);
  }
};

// Threads that work on one item together, with access to memory that only they are changing. Here a
// team is one thread, and its loops are left to the vectoriser.
struct Team {
  static constexpr uint32_t lane = 0;
  static constexpr uint32_t size = 1;

  static void Sync() {}

  // For the threads of a team that run in step, which on a GPU are a warp. All of them must make
  // the call. It gives each the sum of their values, and is true for one of them.
  template <typename T>
  static bool AddUpInStep(T& /*value*/) {
    return true;
  }

  template <typename T>
  static T Load(T* at) {
    return *at;
  }
  template <typename T>
  static T CompareSwap(T* at, T expected, T value) {
    const T seen = *at;
    if (seen == expected) *at = value;
    return seen;
  }
  template <typename T>
  static T Add(T* at, T value) {
    return std::exchange(*at, *at + value);
  }

  template <typename Visit>
  static void ForEach(size_t count, Visit visit) {
#pragma GCC ivdep
    for (size_t i = 0; i < count; ++i) visit(i);
  }

  // Visits at least the items that pass a test which few pass.
  template <typename Test, typename Visit>
  static void Sift(size_t count, Test test, Visit visit) {
    constexpr size_t kBlock = 256;
    for (size_t begin = 0; begin < count; begin += kBlock) {
      const size_t length = std::min(kBlock, count - begin);
      uint8_t passed[kBlock] = {};
      for (size_t i = 0; i < length; ++i) passed[i] = test(begin + i) ? 1 : 0;
      for (size_t word = 0; word < kBlock / 8; ++word) {
        auto rest = Column::Load<uint64_t>(Column::Bytes(passed), word);
        for (; rest != 0; rest &= rest - 1) visit(begin + word * 8 + __builtin_ctzll(rest) / 8);
      }
    }
  }

  // For the three below, addresses and lengths are multiples of 16.
  static void Zero(void* to, size_t bytes) { std::memset(to, 0, bytes); }
  template <typename Visit>
  static void ForEachByte(const uint8_t* bytes, size_t count, Visit visit) {
    for (size_t i = 0; i < count; ++i) visit(bytes[i]);
  }
  // to = combine(to, from), four bytes at a time. Each word of `to` belongs to the same thread on
  // every call.
  template <typename Combine>
  static void Zip(uint8_t* to, const uint8_t* from, size_t count, Combine combine) {
    ForEach(count / 4, [=](size_t i) {
      const uint32_t word = combine(Column::Load<uint32_t>(Column::Bytes(to), i),
                                    Column::Load<uint32_t>(Column::Bytes(from), i));
      std::memcpy(to + 4 * i, &word, 4);
    });
  }
};

// Access to what belongs to one run, in ForEachInRuns.
using RunOwner = Team;

// How many rows ahead a loop should ask for memory; 0 if that does not help.
inline constexpr size_t kLookAhead = 16;
inline void Prefetch(const void* address) { __builtin_prefetch(address); }

enum class Vectors : uint8_t { kBaseline, kAvx2, kAvx512 };
// The widest that the processor has. Tests set it lower.
Vectors& VectorsInUse();

class Device {
 public:
  static constexpr bool kSharesHostMemory = true;
  static constexpr size_t kApplyRows = size_t{1} << 20;
  static constexpr size_t kStagingBytes = size_t{16} << 20;
  static constexpr size_t kTileRows = 4096;
  static constexpr size_t kChunkBytes = size_t{64} << 20;
  static constexpr size_t kUnionBytes = size_t{256} << 20;
  static constexpr size_t kHotCells = size_t{1} << 21;
  static constexpr size_t kLoneTokens = 256;
  static constexpr TeamSize kTileTeam = TeamSize::kLarge;

  static absl::StatusOr<DeviceFacts> Find();
  static size_t BusyTeams() { return 4 * ThreadCount(); }
  static std::unique_ptr<Staging> NewStaging(size_t bytes, Budget& budget);
  static const char* Staged(Staging& staging) { return staging.memory().data(); }

  static void* Allocate(size_t bytes) { return AllocateOnHost(bytes); }
  static void Free(void* memory, size_t bytes) { FreeOnHost(memory, bytes); }

  static void Upload(void* to, const void* from, size_t bytes) { Copy(to, from, bytes); }
  static void Download(void* to, const void* from, size_t bytes) { Copy(to, from, bytes); }
  static void Copy(void* to, const void* from, size_t bytes);
  static void Fill(void* to, uint8_t byte, size_t bytes);
  static void Wait() {}

  template <typename Kernel>
  static void ForEach(size_t count, Kernel kernel) {
    Split(count, 8192, [&](size_t begin, size_t end) {
      const Kernel local = kernel;  // So that stores cannot seem to change what it captured.
      for (size_t i = begin; i < end; ++i) local(i);
    });
  }

  // No run is shared between threads.
  template <typename Kernel>
  static void ForEachInRuns(size_t count, const uint32_t* owners, const uint32_t* offsets,
                            Kernel kernel) {
    Split(count, 8192, [&](size_t begin, size_t end) {
      const auto run_start = [&](size_t i) { return i == count ? count : offsets[owners[i]]; };
      const Kernel local = kernel;
      for (size_t i = run_start(begin), stop = run_start(end); i < stop; ++i) local(i);
    });
  }

  template <typename Kernel>
  static void ForEachTeam(size_t count, TeamSize size, Kernel kernel) {
    Split(count, size == TeamSize::kSmall ? 128 : 2, [&](size_t begin, size_t end) {
#ifdef __x86_64__
      if (VectorsInUse() == Vectors::kAvx512) return RunAvx512(begin, end, kernel);
      if (VectorsInUse() == Vectors::kAvx2) return RunAvx2(begin, end, kernel);
#endif
      Run(begin, end, kernel);
    });
  }

  template <typename Test, typename Kernel>
  static void ForEachTeamIf(size_t count, TeamSize size, Test test, Kernel kernel) {
    ForEachTeam(count, size, [=](size_t i, Team team) {
      if (test(i)) kernel(i, team);
    });
  }

  template <typename T>
  static void ExclusiveSum(T* items, size_t count);

  template <typename Key>
  static void SortPairs(SortArrays<Key>& arrays, size_t count, uint32_t bits);

  static void ReduceByKey(const Runs& runs, const int64_t* values, const uint8_t* present,
                          Totals* totals);

 private:
  static void Split(size_t count, size_t grain, absl::FunctionRef<void(size_t, size_t)> run);

  template <typename Kernel>
  static void Run(size_t begin, size_t end, const Kernel kernel) {
    for (size_t i = begin; i < end; ++i) kernel(i, Team());
  }
#ifdef __x86_64__
  template <typename Kernel>
  [[gnu::target("avx2,bmi,bmi2,lzcnt"), gnu::flatten]] static void RunAvx2(size_t begin, size_t end,
                                                                           const Kernel kernel) {
    Run(begin, end, kernel);
  }
  template <typename Kernel>
  [[gnu::target("avx512f,avx512bw,avx512cd,avx512dq,avx512vl,bmi,bmi2,lzcnt"),
    gnu::flatten]] static void
  RunAvx512(size_t begin, size_t end, const Kernel kernel) {
    Run(begin, end, kernel);
  }
#endif
};

}  // namespace headcount::on_cpu
