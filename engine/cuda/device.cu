#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "engine/cpu/thread_pool.h"
#include "engine/cuda/device.cuh"

namespace headcount::on_cuda {
namespace {

constexpr size_t kBounceBytes = size_t{8} << 20;  // Two halves.
// One core empties the bounce buffer at a tenth of the speed at which it fills.
constexpr size_t kBytesPerCore = size_t{512} << 10;
// A wait spins this long, which covers most kernels, and then sleeps.
constexpr auto kSpin = std::chrono::milliseconds(2);

constexpr size_t kSmallBytes = size_t{64} << 10;
constexpr size_t kSpareBlocks = 128;

// Loads are whole aligned words.
size_t Padded(size_t bytes) { return (bytes + 15) / 16 * 16; }

__global__ void Probe() {}

// Starting a kernel is quicker than handing a few bytes to the copy engine.
struct InlineBytes {
  char bytes[1024];
};

__global__ void StoreInlined(char* to, const __grid_constant__ InlineBytes inlined, size_t bytes) {
  for (size_t i = threadIdx.x; i < bytes; i += blockDim.x) to[i] = inlined.bytes[i];
}

__global__ void Fetch(char* to, const char* from, size_t bytes) {
  for (size_t i = threadIdx.x; i < bytes; i += blockDim.x) to[i] = from[i];
}

// False if the work is still going on after the spin.
bool Spin(cudaStream_t stream) {
  const auto until = std::chrono::steady_clock::now() + kSpin;
  cudaError_t result = cudaStreamQuery(stream);
  while (result == cudaErrorNotReady && std::chrono::steady_clock::now() < until)
    result = cudaStreamQuery(stream);
  if (result != cudaErrorNotReady) Check(result, "waiting for the GPU");
  return result == cudaSuccess;
}

// Running out of memory is the one error that leaves the device usable.
void CheckAllocation(cudaError_t result, const char* problem) {
  if (result != cudaErrorMemoryAllocation) return Check(result, "allocating memory");
  cudaGetLastError();
  throw Refusal{absl::ResourceExhaustedError(problem)};
}

char* Pin(size_t bytes) {
  char* memory = nullptr;
  CheckAllocation(cudaMallocHost(&memory, bytes),
                  "host memory could not be pinned; raise the limit on locked memory");
  return memory;
}

// A pinned buffer and its mirror on the device, with a stream for the copy between them.
class PinnedStaging : public Staging {
 public:
  PinnedStaging(size_t bytes, Budget& budget) : host_(Pin(bytes), bytes), budget_(budget) {
    // Loads are whole aligned words.
    CheckAllocation(cudaMalloc(&mirror_, bytes + 8), "the GPU is out of memory");
    Check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream");
    Check(cudaEventCreate(&started_), "creating an event");
    Check(cudaEventCreateWithFlags(&ended_, cudaEventBlockingSync), "creating an event");
    budget_.ChargeStaging(2 * std::ssize(host_));
    Send(0);
  }
  ~PinnedStaging() override {
    cudaStreamSynchronize(stream_);
    cudaEventDestroy(started_);
    cudaEventDestroy(ended_);
    cudaStreamDestroy(stream_);
    cudaFree(mirror_);
    cudaFreeHost(host_.data());
    budget_.ChargeStaging(-2 * std::ssize(host_));
  }

  std::span<char> memory() override { return host_; }

  void Send(size_t bytes) override {
    Check(cudaEventRecord(started_, stream_), "recording an event");
    Check(cudaMemcpyAsync(mirror_, host_.data(), bytes, cudaMemcpyHostToDevice, stream_),
          "copying to the GPU");
    Check(cudaEventRecord(ended_, stream_), "recording an event");
  }

  double Wait() override {
    Check(cudaEventSynchronize(ended_), "waiting for a copy");
    float milliseconds = 0;
    Check(cudaEventElapsedTime(&milliseconds, started_, ended_), "timing a copy");
    return milliseconds / 1000;
  }

  const char* MirrorFor(cudaStream_t reader) {
    Check(cudaStreamWaitEvent(reader, ended_), "ordering streams");
    return mirror_;
  }

 private:
  std::span<char> host_;
  Budget& budget_;
  char* mirror_ = nullptr;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t started_ = nullptr;
  cudaEvent_t ended_ = nullptr;
};

}  // namespace

void Check(cudaError_t result, const char* doing) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "fatal: CUDA fault while %s: %s. The process must be restarted.\n", doing,
               cudaGetErrorString(result));
  std::_Exit(EXIT_FAILURE);
}

absl::StatusOr<DeviceFacts> Device::Find() {
  cudaDeviceProp properties{};
  cudaFuncAttributes attributes{};
  cudaMemPool_t pool = nullptr;
  uint64_t keep_all = UINT64_MAX;
  size_t free = 0;
  size_t total = 0;
  int driver = 0;
  if (cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0) {
    return absl::UnavailableError("no NVIDIA driver was found");
  }
  cudaError_t result = cudaGetDeviceProperties(&properties, 0);
  if (result == cudaSuccess) result = cudaFuncGetAttributes(&attributes, Probe);
  if (result == cudaSuccess) result = cudaDeviceGetDefaultMemPool(&pool, 0);
  if (result == cudaSuccess) {
    result = cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all);
  }
  if (result == cudaSuccess) result = cudaMemGetInfo(&free, &total);
  if (result != cudaSuccess) {
    cudaGetLastError();
    return absl::UnavailableError(absl::StrCat("no usable GPU: ", cudaGetErrorString(result)));
  }
  return DeviceFacts{properties.name, free / 5 * 4};
}

std::unique_ptr<Staging> Device::NewStaging(size_t bytes, Budget& budget) {
  return std::make_unique<PinnedStaging>(bytes, budget);
}

const char* Device::Staged(Staging& staging) {
  return static_cast<PinnedStaging&>(staging).MirrorFor(stream_);
}

Device::Device() : bounce_(Pin(kBounceBytes)) {
  Check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream");
  Check(cudaEventCreateWithFlags(&idle_, cudaEventBlockingSync | cudaEventDisableTiming),
        "creating an event");
}

Device::~Device() {
  for (const auto& [bytes, memory] : spare_) cudaFreeAsync(memory, stream_);
  cudaStreamSynchronize(stream_);
  cudaEventDestroy(idle_);
  cudaStreamDestroy(stream_);
  cudaFreeHost(bounce_);
}

void* Device::Allocate(size_t bytes) {
  void* memory = nullptr;
  if (bytes <= kSmallBytes) {
    const std::lock_guard lock(spare_mutex_);
    const auto spare = std::find_if(spare_.rbegin(), spare_.rend(), [&](const auto& block) {
      return block.first == Padded(bytes);
    });
    if (spare != spare_.rend()) {
      memory = spare->second;
      spare_.erase(std::next(spare).base());
      return memory;
    }
  }
  CheckAllocation(cudaMallocAsync(&memory, Padded(bytes), stream_), "the GPU is out of memory");
  return memory;
}

void Device::Free(void* memory, size_t bytes) {
  if (bytes <= kSmallBytes) {
    const std::lock_guard lock(spare_mutex_);
    spare_.emplace_back(Padded(bytes), memory);
    if (spare_.size() <= kSpareBlocks) return;
    memory = spare_.front().second;
    spare_.erase(spare_.begin());
  }
  Check(cudaFreeAsync(memory, stream_), "freeing memory");
}

// From pageable memory, the call returns once it has read the source.
void Device::Upload(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  if (bytes <= sizeof(InlineBytes)) {
    InlineBytes inlined;
    std::memcpy(inlined.bytes, from, bytes);
    StoreInlined<<<1, 256, 0, stream_>>>(static_cast<char*>(to), inlined, bytes);
    return Launched();
  }
  Queued(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream_), "copying to the GPU");
}

// One half of the bounce buffer fills while the other is emptied.
void Device::Download(void* to, const void* from, size_t bytes) {
  constexpr size_t kHalf = kBounceBytes / 2;
  const auto start = [&](size_t at) {
    if (bytes <= sizeof(InlineBytes)) {
      Fetch<<<1, 256, 0, stream_>>>(bounce_, static_cast<const char*>(from), bytes);
      return Launched();
    }
    Queued(cudaMemcpyAsync(bounce_ + at % kBounceBytes, static_cast<const char*>(from) + at,
                           std::min(kHalf, bytes - at), cudaMemcpyDeviceToHost, stream_),
           "copying from the GPU");
  };
  if (bytes > 0) start(0);
  for (size_t at = 0; at < bytes; at += kHalf) {
    Wait();
    if (at + kHalf < bytes) start(at + kHalf);
    const size_t length = std::min(kHalf, bytes - at);
    on_cpu::RunTasks((length + kBytesPerCore - 1) / kBytesPerCore, [&](size_t piece) {
      const size_t first = at + piece * kBytesPerCore;
      std::memcpy(static_cast<char*>(to) + first, bounce_ + first % kBounceBytes,
                  std::min(kBytesPerCore, bytes - first));
    });
  }
}

void Device::Copy(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  Queued(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream_), "copying on the GPU");
}

void Device::Fill(void* to, uint8_t byte, size_t bytes) {
  if (bytes > 0) Queued(cudaMemsetAsync(to, byte, bytes, stream_), "filling memory");
}

void Device::Wait() {
  if (!std::exchange(has_work_, false)) return;
  if (Spin(stream_)) return;
  Check(cudaEventRecord(idle_, stream_), "recording an event");
  Check(cudaEventSynchronize(idle_), "waiting for the GPU");
}

}  // namespace headcount::on_cuda
