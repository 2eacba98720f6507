// Memory, loops and atomics on a CUDA stream. engine/primitives/device.h has the contract.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <type_traits>
#include <vector>

#include "engine/primitives/device.h"

#define HEADCOUNT_BACKEND on_cuda
#define HEADCOUNT_KERNEL __device__
#define HEADCOUNT_DEVICE __device__ inline
#define HEADCOUNT_TEAM_SHARED __shared__

namespace headcount::on_cuda {

// A CUDA fault lasts until the process ends, so this logs it and ends the process.
void Check(cudaError_t result, const char* doing);

struct Everyone {
  // CUDA's atomics take long long where uint64_t is long.
  template <typename T>
  using Native =
      std::conditional_t<sizeof(T) == 4, T,
                         std::conditional_t<std::is_signed_v<T>, long long, unsigned long long>>;
  template <typename T>
  __device__ static Native<T>* Cast(T* at) {
    return reinterpret_cast<Native<T>*>(at);
  }

  // May be stale. Every caller reads values that only move one way, and confirms with an atomic.
  template <typename T>
  __device__ static T Load(T* at) {
    return *at;
  }
  template <typename T>
  __device__ static T LoadFresh(T* at) {
    return *static_cast<volatile T*>(at);
  }
  template <typename T>
  __device__ static void Store(T* at, T value) {
    *at = value;
  }
  template <typename T>
  __device__ static T CompareSwap(T* at, T expected, T value) {
    return atomicCAS(Cast(reinterpret_cast<std::make_unsigned_t<T>*>(at)), expected, value);
  }
  template <typename T>
  __device__ static T Add(T* at, T value) {
    return atomicAdd(Cast(at), value);
  }
  template <typename T>
  __device__ static T Or(T* at, T bits) {
    return atomicOr(Cast(at), bits);
  }
  template <typename T>
  __device__ static void Min(T* at, T value) {
    if (value < Load(at)) atomicMin(Cast(at), value);
  }
  template <typename T>
  __device__ static void Max(T* at, T value) {
    if (value > Load(at)) atomicMax(Cast(at), value);
  }
};

// A thread block.
struct Team : Everyone {
  uint32_t lane;
  uint32_t size;

  __device__ static void Sync() { __syncthreads(); }

  template <typename T>
  __device__ bool AddUpInStep(T& value) const {
    for (int distance = 16; distance > 0; distance /= 2) {
      uint32_t words[sizeof(T) / 4];
      memcpy(words, &value, sizeof(T));
      for (uint32_t& word : words) word = __shfl_xor_sync(~0U, word, distance);
      T other;
      memcpy(&other, words, sizeof(T));
      value = value + other;
    }
    return lane % 32 == 0;
  }

  template <typename Visit>
  __device__ void ForEach(uint32_t count, Visit visit) const {
    for (uint32_t i = lane; i < count; i += size) visit(i);
  }

  // Only for a large team. Its constant stride spares each load its own address.
  template <typename Test, typename Visit>
  __device__ void Sift(uint32_t count, Test test, Visit visit) const {
    constexpr uint32_t kUnroll = 16;  // Loads in flight per thread.
    constexpr size_t kStride = static_cast<size_t>(TeamSize::kLarge);
    size_t i = lane;
    for (; i + (kUnroll - 1) * kStride < count; i += kUnroll * kStride) {
      uint32_t passed = 0;
#pragma unroll
      for (uint32_t k = 0; k < kUnroll; ++k) {
        if (test(i + k * kStride)) passed |= 1U << k;
      }
      for (; passed != 0; passed &= passed - 1) visit(i + (__ffs(passed) - 1) * kStride);
    }
    for (; i < count; i += kStride) visit(i);
  }

  __device__ void Zero(void* to, uint32_t bytes) const {
    ForEach(bytes / 16, [=](uint32_t i) { static_cast<uint4*>(to)[i] = {}; });
  }

  template <typename Visit>
  __device__ void ForEachByte(const uint8_t* bytes, uint32_t count, Visit visit) const {
#pragma unroll 4
    for (uint32_t i = lane; i < count / 16; i += size) {
      const uint4 words = reinterpret_cast<const uint4*>(bytes)[i];
      for (const uint32_t word : {words.x, words.y, words.z, words.w}) {
        for (int shift = 0; shift < 32; shift += 8) visit(static_cast<uint8_t>(word >> shift));
      }
    }
  }

  template <typename Combine>
  __device__ void Zip(uint8_t* __restrict__ to, const uint8_t* __restrict__ from, uint32_t count,
                      Combine combine) const {
#pragma unroll 4
    for (uint32_t i = lane; i < count / 16; i += size) {
      const uint4 b = reinterpret_cast<const uint4*>(from)[i];
      const uint4 a = reinterpret_cast<uint4*>(to)[i];
      reinterpret_cast<uint4*>(to)[i] = {combine(a.x, b.x), combine(a.y, b.y), combine(a.z, b.z),
                                         combine(a.w, b.w)};
    }
  }
};

using RunOwner = Everyone;

inline constexpr size_t kLookAhead = 0;
__device__ inline void Prefetch(const void* /*address*/) {}

template <typename Kernel>
__global__ void RunEach(size_t count, Kernel kernel) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) kernel(i);
}

template <typename Kernel>
__global__ void __launch_bounds__(256) RunTeams(size_t count, Kernel kernel) {
  for (size_t i = blockIdx.x; i < count; i += gridDim.x) {
    kernel(i, Team{{}, threadIdx.x, blockDim.x});
    __syncthreads();
  }
}

// Each warp tests up to 32 items at once. They lie far apart, since neighbours tend to pass
// together.
template <typename Test, typename Kernel>
__global__ void __launch_bounds__(256) RunTeamsIf(size_t count, Test test, Kernel kernel) {
  const size_t own = blockIdx.x + size_t{threadIdx.x % 32} * gridDim.x;
  uint32_t passed = __ballot_sync(~0U, own < count && test(own));
  for (; passed != 0; passed &= passed - 1) {
    kernel(blockIdx.x + size_t{gridDim.x} * (__ffs(passed) - 1), Team{{}, threadIdx.x, blockDim.x});
    __syncthreads();
  }
}

class Device {
 public:
  static constexpr bool kSharesHostMemory = false;
  static constexpr size_t kApplyRows = size_t{1} << 23;
  static constexpr size_t kStagingBytes = size_t{96} << 20;
  static constexpr size_t kTileRows = 8192;
  static constexpr size_t kChunkBytes = size_t{1} << 30;
  static constexpr size_t kUnionBytes = size_t{2} << 30;
  static constexpr size_t kHotCells = size_t{1} << 23;
  static constexpr size_t kLoneTokens = 16;
  static constexpr TeamSize kTileTeam = TeamSize::kSmall;

  static absl::StatusOr<DeviceFacts> Find();
  static size_t BusyTeams() { return 1024; }
  static std::unique_ptr<Staging> NewStaging(size_t bytes, Budget& budget);
  const char* Staged(Staging& staging);

  Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  void* Allocate(size_t bytes);
  void Free(void* memory, size_t bytes);

  void Upload(void* to, const void* from, size_t bytes);
  void Download(void* to, const void* from, size_t bytes);
  void Copy(void* to, const void* from, size_t bytes);
  void Fill(void* to, uint8_t byte, size_t bytes);
  void Wait();

  template <typename Kernel>
  void ForEach(size_t count, Kernel kernel) {
    if (count == 0) return;
    RunEach<<<(count + 255) / 256, 256, 0, stream_>>>(count, kernel);
    Launched();
  }

  template <typename Kernel>
  void ForEachTeam(size_t count, TeamSize size, Kernel kernel) {
    if (count == 0) return;
    RunTeams<<<std::min<size_t>(count, 32768), static_cast<uint32_t>(size), 0, stream_>>>(count,
                                                                                          kernel);
    Launched();
  }

  template <typename Kernel>
  void ForEachInRuns(size_t count, const uint32_t* /*owners*/, const uint32_t* /*offsets*/,
                     Kernel kernel) {
    ForEach(count, kernel);
  }

  template <typename Test, typename Kernel>
  void ForEachTeamIf(size_t count, TeamSize size, Test test, Kernel kernel) {
    if (count == 0) return;
    const size_t blocks = std::max(std::min<size_t>(count, 32768), (count + 31) / 32);
    RunTeamsIf<<<blocks, static_cast<uint32_t>(size), 0, stream_>>>(count, test, kernel);
    Launched();
  }

  template <typename T>
  void ExclusiveSum(T* items, size_t count);

  template <typename Key>
  void SortPairs(SortArrays<Key>& arrays, size_t count, uint32_t bits);

  void ReduceByKey(const Runs& runs, const int64_t* values, const uint8_t* present, Totals* totals);

 private:
  void Launched() { Queued(cudaGetLastError(), "launching a kernel"); }
  void Queued(cudaError_t result, const char* doing) {
    Check(result, doing);
    has_work_ = true;
  }
  // Calls a CUB algorithm once to size its temporary storage and once to run it.
  template <typename Algorithm>
  void RunCub(Algorithm algorithm);

  cudaStream_t stream_ = nullptr;
  cudaEvent_t idle_ = nullptr;
  bool has_work_ = false;  // Since the last wait.
  // Small blocks that were freed, by size. A small query makes dozens of allocations.
  std::mutex spare_mutex_;
  std::vector<std::pair<size_t, void*>> spare_;
  char* bounce_ = nullptr;  // Pinned; downloads pass through it.
};

}  // namespace headcount::on_cuda
