// A set of cells in portable form: what the log, imports, exports and segment writers exchange.
// docs/storage.md gives the encoding.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/cell.h"
#include "engine/label.h"

namespace headcount {

// A sketch's description as one number: | count | imported (1) | fidelity (2) | precision (5) |.
HEADCOUNT_HD int64_t PackShape(const Sketch& sketch) {
  return int64_t{sketch.count} << 8 | (sketch.imported() ? 0x80 : 0) |
         static_cast<int>(sketch.fidelity) << 5 | sketch.precision;
}
HEADCOUNT_HD Sketch UnpackShape(int64_t shape) {
  return {.count = static_cast<uint32_t>(shape >> 8),
          .precision = static_cast<uint8_t>(shape & 31),
          .fidelity = static_cast<Fidelity>(shape >> 5 & 3),
          .flags = static_cast<uint8_t>((shape & 0x80) != 0 ? Sketch::kImported : 0)};
}

// What a sketch adds to each of a fragment's three arrays.
enum Payload : int { kTokenPayload, kCouponPayload, kRegisterPayload, kPayloadBytes };
HEADCOUNT_HD Sums PayloadOf(const Sketch& sketch) {
  Sums sums;
  if (sketch.dense()) {
    sums.of[kPayloadBytes] = sums.of[kRegisterPayload] = uint64_t{1} << sketch.precision;
  } else if (sketch.fidelity == Fidelity::kCoupons) {
    sums.of[kCouponPayload] = sketch.count;
    sums.of[kPayloadBytes] = uint64_t{4} * sketch.count;
  } else {
    sums.of[kTokenPayload] = sketch.count;
    sums.of[kPayloadBytes] = uint64_t{8} * sketch.count;
  }
  return sums;
}

// The columns of a fragment that follow its key's. The last four exist only with values.
enum Field : int { kShape, kEvents, kSumLow, kSumHigh, kMin, kMax, kFields };

// Reads and writes the cells in a fragment's columns, in host or device memory.
struct CellColumns {
  int64_t* words;
  size_t cells;
  uint32_t key_words;
  bool has_values;

  HEADCOUNT_HD size_t columns() const { return key_words + (has_values ? kFields : kSumLow); }
  HEADCOUNT_HD int64_t& key(size_t cell, uint32_t word) const { return words[word * cells + cell]; }
  HEADCOUNT_HD int64_t& field(size_t cell, Field f) const { return key(cell, key_words + f); }

  // The sketch's data is left null.
  HEADCOUNT_HD Cell Get(size_t i) const {
    Cell cell{UnpackShape(field(i, kShape)), Totals::OfEvents(field(i, kEvents))};
    if (has_values) {
      cell.totals.sum_low = field(i, kSumLow);
      cell.totals.sum_high = field(i, kSumHigh);
      cell.totals.min = field(i, kMin);
      cell.totals.max = field(i, kMax);
    }
    return cell;
  }

  HEADCOUNT_HD void Set(size_t i, const Cell& cell) const {
    field(i, kShape) = PackShape(cell.sketch);
    field(i, kEvents) = cell.totals.events;
    if (has_values) {
      field(i, kSumLow) = cell.totals.sum_low;
      field(i, kSumHigh) = cell.totals.sum_high;
      field(i, kMin) = cell.totals.min;
      field(i, kMax) = cell.totals.max;
    }
  }
};

struct Fragment {
  std::vector<LabelType> label_types;
  bool windowed = false;
  bool has_values = false;
  // For each dimension, the string labels that its key words number from 1.
  std::vector<TextList> labels;

  size_t cells = 0;
  Array<int64_t> words;  // One column after another.
  // The sketches of each kind, in the order of their cells. Tokens are in no particular order.
  Array<Token> tokens;
  Array<uint32_t> coupons;
  Array<Register> registers;

  // With room for the columns of `cells` cells, and no sketches yet.
  static Fragment Shaped(const Schema& schema, size_t cells);
  bool Suits(const Schema& schema) const;

  uint32_t key_words() const { return label_types.size() + (windowed ? 1 : 0); }
  CellColumns columns() const {
    return {const_cast<int64_t*>(words.data()), cells, key_words(), has_values};
  }
  size_t bytes() const {
    size_t sum = (words.size() + tokens.size()) * 8 + coupons.size() * 4 + registers.size();
    for (const TextList& list : labels) sum += list.bytes.size() + list.size() * 8;
    return sum;
  }

  LabelView LabelOf(size_t cell, uint32_t dimension) const {
    return ListedLabel(label_types[dimension], columns().key(cell, dimension), labels[dimension]);
  }

  // Calls visit(index, cell) for each cell. Its sketch points at its tokens, coupons or registers.
  template <typename Visit>
  void ForEachCell(Visit visit) const {
    ForEachCell(0, cells, {}, visit);
  }
  // The same for some cells, given the payload of those before them.
  template <typename Visit>
  void ForEachCell(size_t begin, size_t end, Sums at, Visit visit) const {
    const CellColumns all = columns();
    for (size_t i = begin; i < end; ++i) {
      Cell cell = all.Get(i);
      const void* data = tokens.data() + at.of[kTokenPayload];
      if (cell.sketch.fidelity == Fidelity::kCoupons) data = coupons.data() + at.of[kCouponPayload];
      if (cell.sketch.dense()) data = registers.data() + at.of[kRegisterPayload];
      cell.sketch.data = const_cast<void*>(data);
      visit(i, cell);
      at = at + PayloadOf(cell.sketch);
    }
  }
};

// Appends to `out`.
void Encode(const Fragment& fragment, Array<char>& out);
// Checks everything, so that any bytes are safe to decode and the result is safe to absorb.
absl::StatusOr<Fragment> DecodeFragment(std::string_view bytes);

}  // namespace headcount
