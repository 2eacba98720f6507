// Large blocks are mapped, so that freeing them really returns them and they can use huge pages.
// Some are kept, joined and cut anew, since every batch needs scratch and fresh pages are slow.
#include "engine/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "engine/budget.h"

namespace headcount {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr size_t kMapFrom = SIZE_MAX;  // The sanitizer guards only what malloc gives.
#else
constexpr size_t kMapFrom = size_t{128} << 10;
#endif
constexpr size_t kGrain = size_t{64} << 10;  // Whole pages.
std::atomic<size_t> most_kept = size_t{32} << 20;

size_t MappedBytes(size_t bytes) { return (bytes + kGrain - 1) / kGrain * kGrain; }

std::mutex kept_mutex;
std::deque<std::span<char>> kept;  // Oldest first. None is next to another.
size_t kept_bytes = 0;

// From the smallest that is large enough.
void* TakeKept(size_t bytes) {
  const std::lock_guard lock(kept_mutex);
  const auto block =
      std::ranges::min_element(kept, {}, [&](std::span<char> b) { return b.size() - bytes; });
  if (block == kept.end() || block->size() < bytes) return nullptr;
  void* memory = block->data();
  *block = block->subspan(bytes);
  if (block->empty()) kept.erase(block);
  kept_bytes -= bytes;
  return memory;
}

// Gives what there is no room for.
std::vector<std::span<char>> Keep(std::span<char> block) {
  const std::lock_guard lock(kept_mutex);
  kept_bytes += block.size();
  std::erase_if(kept, [&](std::span<char> other) {
    if (other.data() + other.size() != block.data() &&
        block.data() + block.size() != other.data()) {
      return false;
    }
    block = {std::min(other.data(), block.data()), other.size() + block.size()};
    return true;
  });
  kept.push_back(block);
  std::vector<std::span<char>> surplus;
  for (const size_t most = most_kept / kGrain * kGrain; kept_bytes > most;) {
    std::span<char>& oldest = kept.front();
    surplus.push_back(oldest.last(std::min(oldest.size(), kept_bytes - most)));
    kept_bytes -= surplus.back().size();
    oldest = oldest.first(oldest.size() - surplus.back().size());
    if (oldest.empty()) kept.pop_front();
  }
  return surplus;
}

void* Map(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

}  // namespace

void* AllocateOnHost(size_t bytes) {
  void* memory = bytes < kMapFrom ? std::malloc(bytes) : TakeKept(MappedBytes(bytes));
  if (memory == nullptr && bytes >= kMapFrom) memory = Map(MappedBytes(bytes));
  if (memory == nullptr) throw Refusal{absl::ResourceExhaustedError("the host is out of memory")};
  return memory;
}

void KeepOnHost(size_t bytes) { most_kept = bytes; }

void FreeOnHost(void* memory, size_t bytes) {
  if (bytes < kMapFrom) return std::free(memory);
  for (const std::span<char> surplus : Keep({static_cast<char*>(memory), MappedBytes(bytes)})) {
    munmap(surplus.data(), surplus.size());
  }
}

}  // namespace headcount
