// What the two passes of a fold keep for each row, and how many threads add to it at once.
#pragma once

#include "engine/primitives/sketches.h"

namespace headcount::HEADCOUNT_BACKEND {

// What some cells add up to, less their keys.
struct Tally {
  // Below these, a bit for each precision.
  enum Seen : uint32_t {
    kFirstFidelity = 1U << 20,
    kImported = 1U << 24,
    kOneSketch = 1U << 25,  // That is not empty.
    kSeveral = 1U << 26,
  };

  Totals totals;
  uint64_t tokens = 0;
  uint32_t seen = 0;

  // For the sum of so many cells.
  HEADCOUNT_DEVICE static Tally Of(const Cell& sum, uint32_t cells) {
    const Sketch& sketch = sum.sketch;
    uint32_t seen = sketch.imported() ? +kImported : 0;
    if (!sketch.empty()) {
      seen |=
          kOneSketch | 1U << sketch.precision | kFirstFidelity << static_cast<int>(sketch.fidelity);
      if (cells > 1) seen |= kSeveral;
    }
    return {sum.totals, sketch.count, seen};
  }

  HEADCOUNT_DEVICE Tally operator+(const Tally& other) const {
    return {totals + other.totals, tokens + other.tokens,
            seen | other.seen | (seen & other.seen & kOneSketch) << 1};
  }

  HEADCOUNT_DEVICE void AddTo(Tally* shared) const {
    Totals& to = shared->totals;
    Everyone::Add(&to.events, totals.events);
    if (tokens > 0) Everyone::Add(&shared->tokens, tokens);
    if (totals.has_value()) {
      const bool carries =
          Everyone::Add(&to.sum_low, totals.sum_low) + totals.sum_low < totals.sum_low;
      const uint64_t high = totals.sum_high + (carries ? 1 : 0);
      if (high != 0) Everyone::Add(&to.sum_high, high);
      Everyone::Min(&to.min, totals.min);
      Everyone::Max(&to.max, totals.max);
    }
    const uint32_t known = Everyone::Load(&shared->seen);
    if ((known & kSeveral) != 0 && (seen & ~known) == 0) return;
    if ((Everyone::Or(&shared->seen, seen) & seen & kOneSketch) != 0) {
      Everyone::Or(&shared->seen, uint32_t{kSeveral});
    }
  }

  // The union's, as Sketch::Admit would leave it.
  HEADCOUNT_DEVICE Sketch Shape(uint8_t max_precision) const {
    Sketch shape{.precision = max_precision,
                 .flags = static_cast<uint8_t>((seen & kImported) != 0 ? Sketch::kImported : 0)};
    if ((seen & kOneSketch) == 0) return shape;
    shape.precision = std::min<uint32_t>(LowestBit(seen), max_precision);
    shape.fidelity = static_cast<Fidelity>(LowestBit(seen / kFirstFidelity));
    return shape;
  }
};

struct Accumulator {
  char* room = nullptr;  // The table, and then the registers.
  uint32_t count = 0;    // Of the table's tokens.
  uint8_t log_table_bytes = 0;
  uint8_t precision = 0;
  Fidelity fidelity = Fidelity::kTokens;
  bool has_registers : 1 = false;
  bool shares : 1 = false;  // The row's only sketch is its union.
  bool is_imported : 1 = false;

  HEADCOUNT_DEVICE static Accumulator For(const Tally& tally, uint8_t max_precision,
                                          bool may_share) {
    Sketch shape = tally.Shape(max_precision);
    Accumulator made{
        .precision = shape.precision, .fidelity = shape.fidelity, .is_imported = shape.imported()};
    if ((tally.seen & Tally::kOneSketch) == 0) return made;
    made.shares = may_share && (tally.seen & Tally::kSeveral) == 0 &&
                  (tally.seen & 1U << shape.precision) != 0;
    if (made.shares) return made;
    made.has_registers = shape.dense() || tally.tokens > SparseLimit(shape.precision);
    if (shape.dense()) return made;
    MakeRoomForUnion(shape, tally.tokens);
    made.log_table_bytes = shape.log_bytes;
    return made;
  }

  // Its count is left 0.
  HEADCOUNT_DEVICE Sketch table() const { return {room, 0, log_table_bytes, precision, fidelity}; }
  HEADCOUNT_DEVICE Sketch registers() const {
    Sketch dense = table();
    dense.data = room + dense.bytes();
    dense.MakeDense();
    return dense;
  }
  HEADCOUNT_DEVICE uint64_t bytes() const {
    return table().bytes() + (has_registers ? 1U << precision : 0);
  }

  // Asks for the places of the sketch's first tokens.
  HEADCOUNT_DEVICE void PrefetchFor(const Sketch& sketch) const {
    constexpr uint32_t kTokens = 4;
    if (sketch.dense() || log_table_bytes == 0 || has_registers) return;
    for (uint32_t i = 0; i < sketch.slots() && i < kTokens; ++i) {
      Prefetch(PlaceOf(table(), sketch.tokens()[i]));
    }
  }

  // With the flag of all the row's sketches, empty ones too.
  HEADCOUNT_DEVICE Sketch Flagged(Sketch sketch) const {
    if (is_imported) sketch.flags |= Sketch::kImported;
    return sketch;
  }

  HEADCOUNT_DEVICE Sketch Result() const {
    if (log_table_bytes == 0 || count > SparseLimit(precision)) return registers();
    Sketch sparse = table();
    sparse.count = count;
    return sparse;
  }
};

// One thread's way of adding tokens to one accumulator after another.
class Folder {
 public:
  HEADCOUNT_DEVICE void Aim(Accumulator* to) {
    if (to == to_) return;
    Flush();
    to_ = to;
    shares_ = to->shares;
    table_ = to->table();
    registers_ = to->has_registers ? to->registers() : Sketch();
    limit_ = SparseLimit(table_.precision);
    is_open_ = table_.log_bytes > 0 && (!to->has_registers || Everyone::Load(&to->count) <= limit_);
  }
  HEADCOUNT_DEVICE bool shares() const { return shares_; }

  // Every so many of a sparse sketch's tokens.
  HEADCOUNT_DEVICE void Add(const Sketch& sketch, uint32_t first, uint32_t stride) {
    const Token* tokens = sketch.tokens();
    const uint32_t slots = sketch.slots();
    // An atomic waits for its memory, so the places of the next tokens are asked for beforehand.
    for (uint32_t slot = first, asked = first; is_open_ && slot < slots; slot += stride) {
      for (; kLookAhead > 0 && asked < slots && asked < slot + kLookAhead; ++asked) {
        Prefetch(PlaceOf(table_, tokens[asked]));
      }
      if (tokens[slot] != 0) AddToTable(tokens[slot] & TokenMask(table_.fidelity));
    }
    const Sketch registers = registers_;
    for (uint32_t slot = first; registers.dense() && slot < slots; slot += stride) {
      if (tokens[slot] != 0) Insert(Everyone(), registers, tokens[slot]);
    }
  }

  HEADCOUNT_DEVICE void Flush() {
    if (added_ > 0) Everyone::Add(&to_->count, added_);
    added_ = 0;
  }

 private:
  HEADCOUNT_DEVICE void AddToTable(Token token) {
    const auto has_overflowed = [&] {
      if (registers_.dense()) is_open_ = Everyone::LoadFresh(&to_->count) <= limit_;
      return !is_open_;
    };
    if (!InsertToken(Everyone(), table_.tokens(), table_.bytes() / 8, HomeSlot(table_, token),
                     token, has_overflowed)) {
      return;
    }
    if (registers_.dense()) {
      is_open_ = Everyone::Add(&to_->count, 1U) < limit_;
    } else {
      ++added_;
    }
  }

  Accumulator* to_ = nullptr;
  Sketch table_;
  Sketch registers_;
  uint32_t limit_ = 0;
  uint32_t added_ = 0;
  bool is_open_ = false;
  bool shares_ = false;
};

}  // namespace headcount::HEADCOUNT_BACKEND
