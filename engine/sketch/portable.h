// The few operations that the host and CUDA compilers spell differently.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define HEADCOUNT_HD __host__ __device__ inline
#else
#define HEADCOUNT_HD inline
#endif

namespace headcount {

// `x` must not be 0.
HEADCOUNT_HD uint32_t LeadingZeros(uint64_t x) {
#ifdef __CUDA_ARCH__
  return __clzll(static_cast<int64_t>(x));
#else
  return __builtin_clzll(x);
#endif
}

// Left to itself, nvcc spreads this over twice the instructions that it needs.
HEADCOUNT_HD uint64_t Multiply(uint64_t a, uint64_t b) {
#ifdef __CUDA_ARCH__
  asm("{ .reg .u32 a0, a1, b0, b1, low, high;"
      "  mov.b64 {a0, a1}, %0; mov.b64 {b0, b1}, %1;"
      "  mul.wide.u32 %0, a0, b0; mov.b64 {low, high}, %0;"
      "  mad.lo.u32 high, a0, b1, high; mad.lo.u32 high, a1, b0, high;"
      "  mov.b64 %0, {low, high}; }"
      : "+l"(a)
      : "l"(b));
  return a;
#else
  return a * b;
#endif
}

HEADCOUNT_HD uint64_t SwapBytes(uint64_t x) {
#ifdef __CUDA_ARCH__
  return uint64_t{__byte_perm(x, 0, 0x0123)} << 32 | __byte_perm(x >> 32, 0, 0x0123);
#else
  return __builtin_bswap64(x);
#endif
}

// The bits needed to write `x`.
HEADCOUNT_HD uint32_t BitWidth(uint64_t x) { return x == 0 ? 0 : 64 - LeadingZeros(x); }

// The place of the lowest bit that is set. `x` must not be 0.
HEADCOUNT_HD uint32_t LowestBit(uint64_t x) { return 63 - LeadingZeros(x & -x); }

// Reads 1 to 8 little-endian bytes at any address. A GPU cannot load across an alignment boundary,
// so it reads the one or two aligned words that hold them.
HEADCOUNT_HD uint64_t LoadBytes(const char* bytes, size_t count) {
#ifdef __CUDA_ARCH__
  const size_t skip = reinterpret_cast<uintptr_t>(bytes) % 8;
  if (count == 4 && skip % 4 == 0) return *reinterpret_cast<const uint32_t*>(bytes);
  const auto* words = reinterpret_cast<const uint64_t*>(bytes - skip);
  uint64_t value = words[0] >> (8 * skip);
  if (skip + count > 8) value |= words[1] << (64 - 8 * skip);
  return count == 8 ? value : value & ((uint64_t{1} << (8 * count)) - 1);
#else
  uint64_t value = 0;
  if (count == 8) {
    std::memcpy(&value, bytes, 8);
  } else if (count >= 4) {  // Two loads that may overlap.
    uint32_t low = 0;
    uint32_t high = 0;
    std::memcpy(&low, bytes, 4);
    std::memcpy(&high, bytes + count - 4, 4);
    value = low | (uint64_t{high} << (8 * (count - 4)));
  } else {
    for (size_t i = 0; i < count; ++i) value |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  }
  return value;
#endif
}

template <typename Int>
HEADCOUNT_HD Int LoadInt(const char* array, size_t index) {
#ifdef __CUDA_ARCH__
  return static_cast<Int>(LoadBytes(array + index * sizeof(Int), sizeof(Int)));
#else
  Int value;
  std::memcpy(&value, array + index * sizeof(Int), sizeof(Int));
  return value;
#endif
}

// Calls run(load) with the quickest function from an index to an item of the array.
template <typename Int, typename Run>
HEADCOUNT_HD void WithInts(const char* array, Run run) {
#ifdef __CUDA_ARCH__
  if (reinterpret_cast<uintptr_t>(array) % sizeof(Int) == 0) {
    return run([=](size_t i) { return __ldg(reinterpret_cast<const Int*>(array) + i); });
  }
#endif
  run([=](size_t i) { return LoadInt<Int>(array, i); });
}

// Rounds towards minus infinity. `divisor` must be positive.
HEADCOUNT_HD int64_t FloorDivide(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

}  // namespace headcount
