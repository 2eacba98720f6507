// A block: some thousand cells in order of key, which kernels read as they are stored.
// docs/storage.md gives every byte.
//
//   columns = | header | a Run for each tile and column | packed bits | label offsets | label text
//   | payload = each cell's tokens, ascending, or its registers
//
// The two parts are read and cached apart, since most passes of a query need only the columns.
#pragma once

#include "engine/fragment.h"

namespace headcount {

inline constexpr uint32_t kTileCells = 512;
inline constexpr uint32_t kBlockCells = 32 * kTileCells;
// A block ends with the cell that brings its payload and text to this.
inline constexpr size_t kBlockBytes = size_t{1} << 20;

enum BlockPart : uint8_t { kColumns, kPayload, kBlockParts };

// The value columns exist only with values. The labels follow, and then any of a later release.
enum BlockColumn : uint8_t {
  kEndColumn,  // Of the cell's payload in words, less one for each cell so far.
  kShapeColumn,
  kRepeatsColumn,  // Events less tokens.
  kWindowColumn,   // Its start divided by its length.
  kSumLowColumn,
  kSumHighColumn,  // Less the sign of the low half.
  kMinColumn,
  kSpreadColumn,  // Max less min.
  kValueColumnsEnd
};
inline constexpr int64_t kHasValue = 0x100;  // In the shape column.

struct BlockHeader {
  uint32_t cells;
  uint8_t columns;
  uint8_t first_label_column;
  uint16_t dimensions;
  uint32_t labels;
  uint32_t offsets_at;
};

// One column of one tile: numbers of `width` bits, to which `base` is added.
struct alignas(16) Run {
  int64_t base;
  uint32_t at;  // In words.
  uint8_t width;
  uint8_t has_null;  // If 1, the number 0 stands for kNullInt, whatever the base.
  uint16_t zero;
};

class BlockView {
 public:
  HEADCOUNT_HD BlockView(const char* columns, const char* payload)
      : words_(reinterpret_cast<const uint64_t*>(columns)),
        payload_(reinterpret_cast<const Token*>(payload)) {}

  HEADCOUNT_HD const BlockHeader& header() const {
    return *reinterpret_cast<const BlockHeader*>(words_);
  }
  HEADCOUNT_HD const Run& RunOf(uint32_t column, uint32_t cell) const {
    return reinterpret_cast<const Run*>(words_)[1 + cell / kTileCells * header().columns + column];
  }

  HEADCOUNT_HD int64_t Get(uint32_t column, uint32_t cell) const {
    const Run run = RunOf(column, cell);
    uint64_t number = 0;
    if (run.width > 0) {
      const uint32_t bit = cell % kTileCells * run.width;
      const uint64_t* word = words_ + run.at + bit / 64;
      // Each run is followed by at least one more word.
      number = word[0] >> bit % 64 | word[1] << 1 << (63 - bit % 64);
      number &= ~uint64_t{0} >> (64 - run.width);
    }
    return run.has_null != 0 && number == 0 ? kNullInt : static_cast<int64_t>(run.base + number);
  }

  HEADCOUNT_HD const uint32_t* offsets() const {
    return reinterpret_cast<const uint32_t*>(words_) + header().offsets_at / 4;
  }
  HEADCOUNT_HD int64_t LabelAt(uint32_t dimension, bool is_text, uint32_t cell) const {
    const int64_t number = Get(header().first_label_column + dimension, cell);
    if (!is_text) return number;
    if (number == kNullInt) return 0;
    const uint32_t* offset = offsets() + number;
    return TextWord(reinterpret_cast<const char*>(words_) + offset[0], offset[1] - offset[0]);
  }

  // The words of payload before a cell.
  HEADCOUNT_HD uint64_t StartOf(uint32_t cell) const {
    return cell == 0 ? 0 : static_cast<uint64_t>(Get(kEndColumn, cell - 1)) + cell;
  }

  // Without the payload, its data is null.
  HEADCOUNT_HD Sketch SketchAt(uint32_t cell) const {
    Sketch sketch = UnpackShape(Get(kShapeColumn, cell) & 0xff);
    uint64_t start = StartOf(cell);
    if (sketch.dense()) {
      sketch.log_bytes = sketch.precision;
      start += start % 2;
    } else {
      sketch.count = StartOf(cell + 1) - start;
      sketch.flags |= Sketch::kList;
    }
    if (payload_ != nullptr) sketch.data = const_cast<Token*>(payload_ + start);
    return sketch;
  }

  HEADCOUNT_HD Totals TotalsAt(uint32_t cell, const Sketch& sketch) const {
    const auto get = [&](uint32_t column) { return static_cast<uint64_t>(Get(column, cell)); };
    Totals totals = Totals::OfEvents(get(kRepeatsColumn) + sketch.count);
    if (header().first_label_column == kSumLowColumn || (get(kShapeColumn) & kHasValue) == 0) {
      return totals;
    }
    totals.sum_low = get(kSumLowColumn);
    totals.sum_high = get(kSumHighColumn) - (totals.sum_low >> 63);
    totals.min = Get(kMinColumn, cell);
    totals.max = static_cast<int64_t>(totals.min + get(kSpreadColumn));
    return totals;
  }

 private:
  const uint64_t* words_;
  const Token* payload_;
};

}  // namespace headcount
