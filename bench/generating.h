// For workloads whose every event follows from its number, so that all cores can make them.
#pragma once

#include <atomic>
#include <bit>

#include "bench/streams.h"
#include "engine/cpu/thread_pool.h"

namespace headcount::suite {

// SplitMix64.
inline uint64_t Random(uint64_t index, uint64_t stream) {
  uint64_t x = (index * 8 + stream + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

inline int32_t Zipf(uint64_t random, double count) {
  const double share = static_cast<double>(random >> 11) * 0x1p-53;
  return static_cast<int32_t>(std::exp(share * std::log(count + 1))) - 1;
}

class IdSet {
 public:
  explicit IdSet(size_t ids) : words_(ids / 64 + 1) {}

  void Add(uint64_t id) {
    std::atomic<uint64_t>& word = words_[id / 64];
    const uint64_t bit = uint64_t{1} << id % 64;
    if ((word.load(std::memory_order_relaxed) & bit) == 0) word |= bit;
  }
  uint64_t size() const {
    uint64_t count = 0;
    for (const auto& word : words_) count += std::popcount(word.load());
    return count;
  }

 private:
  std::vector<std::atomic<uint64_t>> words_;
};

// fill(first, rows) gives the batch of those events.
template <typename Fill>
void FillBatches(Stream& stream, size_t events, size_t row_bytes, Fill fill) {
  constexpr size_t kBatchBytes = size_t{1} << 20;
  const size_t rows = kBatchBytes / row_bytes;
  stream.batch_bytes = rows * row_bytes;
  stream.batches.resize((events + rows - 1) / rows);
  on_cpu::RunTasks(stream.batches.size(), [&](size_t i) {
    stream.batches[i] = fill(i * rows, std::min(rows, events - i * rows));
  });
}

}  // namespace headcount::suite
