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

// Consecutive cells of one tile that have the same shape. A dense cell stands alone.
struct Stretch {
  uint32_t begin;
  uint32_t end;

  HEADCOUNT_HD static Stretch Of(uint32_t cell) { return {cell, cell + 1}; }
  HEADCOUNT_HD uint32_t cells() const { return end - begin; }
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
    return Get(RunOf(column, cell), cell);
  }
  HEADCOUNT_HD int64_t Get(const Run run, uint32_t cell) const {
    uint64_t number = 0;
    if (run.width > 0) {
      number = BitsAt(run, cell % kTileCells * run.width) & ~uint64_t{0} >> (64 - run.width);
    }
    return run.has_null != 0 && number == 0 ? kNullInt : static_cast<int64_t>(run.base + number);
  }

  // The first cell before `end`, in the same tile, whose number differs from this one's; or `end`.
  // It compares the packed bits with themselves one number further on, a word at a time.
  HEADCOUNT_HD uint32_t SameUntil(uint32_t column, uint32_t cell, uint32_t end) const {
    const Run run = RunOf(column, cell);
    const uint32_t first = cell / kTileCells * kTileCells;
    const uint32_t last_bit = (end - 1 - first) * run.width;
    for (uint32_t bit = (cell - first) * run.width; bit < last_bit; bit += 64) {
      const uint64_t changes = BitsAt(run, bit) ^ BitsAt(run, bit + run.width);
      if (changes == 0) continue;
      bit += LowestBit(changes);
      return bit < last_bit ? first + bit / run.width + 1 : end;
    }
    return end;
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

  HEADCOUNT_HD Sketch ShapeAt(uint32_t cell) const {
    return UnpackShape(Get(kShapeColumn, cell) & 0xff);
  }

  // The tokens of several cells lie side by side, so they too are a list, but in no order and with
  // repeats. Without the payload, its data is null.
  HEADCOUNT_HD Sketch SketchOf(Stretch stretch) const {
    Sketch sketch = ShapeAt(stretch.begin);
    uint64_t start = StartOf(stretch.begin);
    if (sketch.dense()) {
      sketch.log_bytes = sketch.precision;
      start += start % 2;
    } else {
      sketch.count = StartOf(stretch.end) - start;
      sketch.flags |= Sketch::kList;
    }
    if (payload_ != nullptr) sketch.data = const_cast<Token*>(payload_ + start);
    return sketch;
  }

  HEADCOUNT_HD Totals TotalsOf(Stretch stretch, const Sketch& sketch) const {
    Totals totals = Totals::OfEvents(sketch.count + SumOf(kRepeatsColumn, stretch));
    if (header().first_label_column == kSumLowColumn ||
        (Get(kShapeColumn, stretch.begin) & kHasValue) == 0) {
      return totals;
    }
    const Run* runs = &RunOf(0, stretch.begin);
    for (uint32_t cell = stretch.begin; cell < stretch.end; ++cell) {
      const auto get = [&](uint32_t column) {
        return static_cast<uint64_t>(Get(runs[column], cell));
      };
      const uint64_t low = get(kSumLowColumn);
      const uint64_t min = get(kMinColumn);
      totals = totals + Totals{0, low, get(kSumHighColumn) - (low >> 63), static_cast<int64_t>(min),
                               static_cast<int64_t>(min + get(kSpreadColumn))};
    }
    return totals;
  }

 private:
  // Each run is followed by at least one more word.
  HEADCOUNT_HD uint64_t BitsAt(const Run run, uint32_t bit) const {
    const uint64_t* word = words_ + run.at + bit / 64;
    return word[0] >> bit % 64 | word[1] << 1 << (63 - bit % 64);
  }

  HEADCOUNT_HD uint64_t SumOf(uint32_t column, Stretch stretch) const {
    const Run run = RunOf(column, stretch.begin);
    if (run.width == 0) return static_cast<uint64_t>(Get(run, 0)) * stretch.cells();
    uint64_t sum = 0;
    for (uint32_t cell = stretch.begin; cell < stretch.end; ++cell) sum += Get(run, cell);
    return sum;
  }

  const uint64_t* words_;
  const Token* payload_;
};

}  // namespace headcount
