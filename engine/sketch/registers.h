// The one-byte register of UltraLogLog (Ertl, 2024).
//
// A register sums up the set of ranks it has seen by the greatest, u, and the two below it:
//
//   | u (6) | u - 1 seen | u - 2 seen |        0 when empty
//
// Seeing ranks 5 and 4 gives 4 * 5 + 2 = 22. Merging is the union of the two sets, and u alone is
// the register of plain HyperLogLog.
#pragma once

#include "engine/sketch/portable.h"

namespace headcount {

using Register = uint8_t;
// Bit k stands for rank k; bit 0 is never set.
using RankSet = uint64_t;

inline constexpr Register kHistoryBits = 3;

HEADCOUNT_HD uint32_t TopRank(Register r) { return r >> 2; }
HEADCOUNT_HD Register RegisterFor(uint32_t rank) { return static_cast<Register>(rank << 2); }

// Four registers at once, one in each byte: the higher of each pair, with the lower's ranks shifted
// down by the gap between their tops. No byte carries into the next.
HEADCOUNT_HD uint32_t MergeFour(uint32_t a, uint32_t b) {
  constexpr uint32_t kOnes = 0x01010101;
  const auto tops = [](uint32_t word) { return word >> 2 & 63 * kOnes; };
  const auto choose = [](uint32_t bit_0, uint32_t if_set, uint32_t otherwise) {
    return otherwise ^ ((if_set ^ otherwise) & (bit_0 & kOnes) * 0xff);
  };
  const uint32_t high = choose((tops(a) + 64 * kOnes - tops(b)) >> 6, a, b);
  const uint32_t low = a ^ b ^ high;
  const uint32_t gap = tops(high) - tops(low);
  uint32_t ranks = (low & 3 * kOnes) | ((tops(low) + 63 * kOnes) >> 4 & 4 * kOnes);
  ranks = choose(gap, ranks >> 1 & 3 * kOnes, ranks);
  ranks = choose(gap >> 1, ranks >> 2 & kOnes, ranks);
  return high | choose((gap + 60 * kOnes) >> 6, 0, ranks & 3 * kOnes);
}

HEADCOUNT_HD Register Merge(Register a, Register b) {
  return static_cast<Register>(MergeFour(a, b));
}

// Any byte gives a valid set, since only a checksum vouches for the registers of a block.
HEADCOUNT_HD RankSet RanksSeen(Register r) {
  const uint64_t pattern = 4 | (r & kHistoryBits);
  return pattern << 61 >> (63 - TopRank(r)) & ~RankSet{1};
}

HEADCOUNT_HD Register Pack(RankSet ranks) {
  if (ranks == 0) return 0;
  const uint32_t zeros = LeadingZeros(ranks);
  return RegisterFor(63 - zeros) | ((ranks << zeros >> 61) & kHistoryBits);
}

// The ranks that the register is known not to have seen. Lower ones are unknown.
HEADCOUNT_HD RankSet RanksMissed(Register r, bool has_history) {
  const RankSet from_top = ~RankSet{0} << TopRank(r);
  const RankSet known = has_history ? from_top | from_top >> 1 | from_top >> 2 : from_top;
  return known & ~RanksSeen(r) & ~RankSet{1};
}

// Whether a register can hold this byte: history cannot name a rank below 1.
HEADCOUNT_HD bool IsRegister(Register r) {
  return r >= 12 || r == 0 || r == 4 || r == 8 || r == 10;
}

}  // namespace headcount
