// A cell: the sketch and totals of one combination of labels and window.
#pragma once

#include <limits>

#include "engine/sketch/hash.h"
#include "engine/sketch/registers.h"

namespace headcount {

inline constexpr int kMinPrecision = 4;
inline constexpr int kMaxPrecision = 18;

// How much a sketch knows about its keys, least first. A union knows the least of its inputs.
// These numbers are stored.
enum class Fidelity : uint8_t {
  kPlain = 0,    // Dense, without history bits.
  kHistory = 1,  // Dense.
  kCoupons = 2,  // Sparse; the low half of each token is 0.
  kTokens = 3,   // Sparse and exact.
};

// The most tokens that a sparse sketch holds.
HEADCOUNT_HD uint32_t SparseLimit(uint32_t precision) { return 1U << (precision - 3); }

// A view of a sketch. Dense: 2^precision registers. Sparse: an open-addressing table of tokens in
// which 0 is a free slot.
struct Sketch {
  enum Flag : uint8_t {
    kImported = 1,  // Holds keys whose events were never counted.
    kShared = 2,    // A query may still be reading these bytes.
    kList = 4,      // `count` tokens side by side, not a table. A block's ascend.
  };

  void* data = nullptr;
  uint32_t count = 0;  // Of tokens.
  uint8_t log_bytes = 0;
  uint8_t precision = kMaxPrecision;
  Fidelity fidelity = Fidelity::kTokens;
  uint8_t flags = 0;

  HEADCOUNT_HD bool dense() const { return fidelity <= Fidelity::kHistory; }
  HEADCOUNT_HD bool empty() const { return !dense() && count == 0; }
  HEADCOUNT_HD bool imported() const { return (flags & kImported) != 0; }
  HEADCOUNT_HD uint32_t bytes() const { return log_bytes == 0 ? 0 : 1U << log_bytes; }
  HEADCOUNT_HD uint32_t slots() const { return (flags & kList) != 0 ? count : bytes() / 8; }
  HEADCOUNT_HD Token* tokens() const { return static_cast<Token*>(data); }
  HEADCOUNT_HD Register* registers() const { return static_cast<Register*>(data); }

  // Lowers this sketch's fidelity and precision to those of an input.
  HEADCOUNT_HD void Admit(const Sketch& input) {
    flags |= input.flags & kImported;
    if (input.empty()) return;
    fidelity = input.fidelity < fidelity ? input.fidelity : fidelity;
    precision = input.precision < precision ? input.precision : precision;
  }

  HEADCOUNT_HD void MakeDense() {
    if (!dense()) fidelity = Fidelity::kHistory;
    count = 0;
    log_bytes = precision;
  }

  // Sizes a table for `tokens` tokens: up to four may fill it, more leave a quarter free.
  HEADCOUNT_HD void MakeRoom(uint32_t tokens) {
    const uint32_t slots = tokens <= 4 ? tokens : tokens + (tokens + 2) / 3;
    log_bytes = slots == 0 ? 0 : slots <= 2 ? 4 : 3 + BitWidth(slots - 1);
  }
};

struct Totals {
  uint64_t events = 0;
  uint64_t sum_low = 0;  // The two halves of a 128-bit sum.
  uint64_t sum_high = 0;
  int64_t min = std::numeric_limits<int64_t>::max();
  int64_t max = std::numeric_limits<int64_t>::min();

  HEADCOUNT_HD static Totals OfValue(int64_t value) {
    return {1, static_cast<uint64_t>(value), value < 0 ? ~uint64_t{0} : 0, value, value};
  }
  HEADCOUNT_HD static Totals OfEvents(uint64_t events) { return {events}; }

  HEADCOUNT_HD bool has_value() const { return min <= max; }

  HEADCOUNT_HD Totals operator+(const Totals& other) const {
    const uint64_t low = sum_low + other.sum_low;
    return {events + other.events, low, sum_high + other.sum_high + (low < sum_low ? 1 : 0),
            min < other.min ? min : other.min, max > other.max ? max : other.max};
  }
  bool operator==(const Totals&) const = default;
};

struct Cell {
  Sketch sketch;
  Totals totals;

  // What a delete leaves in a hot table. No query sees it.
  HEADCOUNT_HD bool is_void() const {
    return totals.events == 0 && sketch.empty() && !sketch.imported();
  }
};

// Several counts that one prefix sum runs over.
struct Sums {
  uint64_t of[4] = {};

  HEADCOUNT_HD Sums operator+(const Sums& other) const {
    return {{of[0] + other.of[0], of[1] + other.of[1], of[2] + other.of[2], of[3] + other.of[3]}};
  }
};

}  // namespace headcount
