#include "engine/cpu/device.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "common/host.h"

namespace headcount::on_cpu {
namespace {

constexpr size_t kCopyGrain = size_t{1} << 19;

// Equal shares of `count` items, for work whose threads each keep their own tally.
struct Shares {
  explicit Shares(size_t count)
      : count(count), parts(std::clamp<size_t>(count / 16384, 1, ThreadCount())) {}

  template <typename Run>
  void ForEach(Run run) const {
    RunTasks(parts, [&](size_t p) { run(p, count * p / parts, count * (p + 1) / parts); });
  }

  size_t count;
  size_t parts;
};

class HostStaging : public Staging {
 public:
  HostStaging(size_t bytes, Budget& budget)
      : memory_(static_cast<char*>(Device::Allocate(bytes)), bytes), budget_(budget) {
    budget_.ChargeStaging(std::ssize(memory_));
  }
  ~HostStaging() override {
    Device::Free(memory_.data(), memory_.size());
    budget_.ChargeStaging(-std::ssize(memory_));
  }

  std::span<char> memory() override { return memory_; }
  void Send(size_t /*bytes*/) override {}
  double Wait() override { return 0; }

 private:
  std::span<char> memory_;
  Budget& budget_;
};

Vectors WidestVectors() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512cd") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    return Vectors::kAvx512;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) return Vectors::kAvx2;
#endif
  return Vectors::kBaseline;
}

}  // namespace

Vectors& VectorsInUse() {
  static Vectors vectors = WidestVectors();
  return vectors;
}

absl::StatusOr<DeviceFacts> Device::Find() {
  constexpr const char* kNames[] = {"", ", AVX2", ", AVX-512"};
  return DeviceFacts{
      absl::StrCat(ThreadCount(), " threads", kNames[static_cast<int>(VectorsInUse())]),
      HostMemoryBytes() / 2};
}

std::unique_ptr<Staging> Device::NewStaging(size_t bytes, Budget& budget) {
  return std::make_unique<HostStaging>(bytes, budget);
}

void Device::Split(size_t count, size_t grain, absl::FunctionRef<void(size_t, size_t)> run) {
  if (count == 0) return;
  const size_t parts = std::clamp<size_t>(count / grain, 1, 8 * ThreadCount());
  RunTasks(parts, [&](size_t part) { run(count * part / parts, count * (part + 1) / parts); });
}

void Device::Copy(void* to, const void* from, size_t bytes) {
  Split(bytes, kCopyGrain, [&](size_t begin, size_t end) {
    std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin,
                end - begin);
  });
}

void Device::Fill(void* to, uint8_t byte, size_t bytes) {
  Split(bytes, kCopyGrain, [&](size_t begin, size_t end) {
    std::memset(static_cast<char*>(to) + begin, byte, end - begin);
  });
}

template <typename T>
void Device::ExclusiveSum(T* items, size_t count) {
  const Shares shares(count / 8 < 16384 ? std::min<size_t>(count, 1) : count);
  std::vector<T> starts(shares.parts + 1);
  const auto scan = [&](size_t part, size_t begin, size_t end) {
    T sum = starts[part];
    for (size_t i = begin; i < end; ++i) sum = sum + std::exchange(items[i], sum);
  };
  if (shares.parts == 1) return scan(0, 0, count);
  shares.ForEach([&](size_t part, size_t begin, size_t end) {
    T sum{};
    for (size_t i = begin; i < end; ++i) sum = sum + items[i];
    starts[part + 1] = sum;
  });
  for (size_t part = 1; part < shares.parts; ++part) starts[part] = starts[part] + starts[part - 1];
  shares.ForEach(scan);
}
template void Device::ExclusiveSum(uint32_t*, size_t);
template void Device::ExclusiveSum(uint64_t*, size_t);
template void Device::ExclusiveSum(Sums*, size_t);

// Least significant digit first.
template <typename Key>
void Device::SortPairs(SortArrays<Key>& arrays, size_t count, uint32_t bits) {
  if (bits == 0 || count < 2) return;
  const uint32_t widest = std::clamp(BitWidth(count), 4U, 11U);
  const uint32_t passes = (bits + widest - 1) / widest;
  const uint32_t digit_bits = (bits + passes - 1) / passes;
  const size_t digits = size_t{1} << digit_bits;
  const Shares shares(count);
  std::vector<uint32_t> places(shares.parts * digits);
  for (uint32_t shift = 0; shift < bits; shift += digit_bits) {
    const auto digit = [shift, digits](Key key) { return (key >> shift) & (digits - 1); };
    std::ranges::fill(places, 0);
    shares.ForEach([&, arrays, digit](size_t part, size_t begin, size_t end) {
      uint32_t* __restrict counts = &places[part * digits];
      for (size_t i = begin; i < end; ++i) ++counts[digit(arrays.keys[i])];
    });
    uint32_t place = 0;
    for (size_t d = 0; d < digits; ++d) {
      for (size_t part = 0; part < shares.parts; ++part) {
        place += std::exchange(places[part * digits + d], place);
      }
    }
    shares.ForEach([&](size_t part, size_t begin, size_t end) {
      uint32_t* next = &places[part * digits];
      const SortArrays<Key> local = arrays;
      const auto local_digit = digit;
      for (size_t i = begin; i < end; ++i) {
        const Key key = local.keys[i];
        const uint32_t to = next[local_digit(key)]++;
        local.spare_keys[to] = key;
        local.spare_values[to] = local.values[i];
      }
    });
    std::swap(arrays.keys, arrays.spare_keys);
    std::swap(arrays.values, arrays.spare_values);
  }
}
template void Device::SortPairs(SortArrays<uint32_t>&, size_t, uint32_t);
template void Device::SortPairs(SortArrays<uint64_t>&, size_t, uint32_t);

void Device::ReduceByKey(const Runs& runs, const int64_t* values, const uint8_t* present,
                         Totals* totals) {
  // Threads share out positions and not runs, since the busiest cells tend to be neighbours.
  Split(runs.positions, 8192, [=](size_t begin, size_t end) {
    size_t run = std::lower_bound(runs.offsets, runs.offsets + runs.count, begin) - runs.offsets;
    for (; runs.offsets[run] < end; ++run) {
      Totals sum;
      for (uint32_t i = runs.offsets[run]; i < runs.offsets[run + 1]; ++i) {
        const uint32_t row = runs.rows[i];
        sum = sum + (present[row] != 0 ? Totals::OfValue(values[row]) : Totals::OfEvents(1));
      }
      totals[run] = sum;
    }
  });
}

}  // namespace headcount::on_cpu
