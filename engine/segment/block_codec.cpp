#include "engine/segment/block_codec.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "engine/bytes.h"

namespace headcount {
namespace {

uint32_t FirstLabelColumn(const Schema& schema) {
  return schema.value_decimals ? kValueColumnsEnd : kSumLowColumn;
}
size_t TilesOf(size_t cells) { return (cells + kTileCells - 1) / kTileCells; }
size_t WordsOf(size_t cells, uint32_t width) { return (cells * width + 63) / 64; }

// The words of payload that a sketch takes, if so many come before it. Registers are aligned to 16.
uint64_t PayloadWords(const Sketch& sketch, uint64_t start) {
  return sketch.dense() ? start % 2 + (uint64_t{1} << sketch.precision) / 8 : sketch.count;
}

uint64_t PayloadWordsOf(std::span<const FragmentPiece> pieces) {
  uint64_t words = 0;
  for (const FragmentPiece& piece : pieces) {
    const int64_t* shapes = &piece.fragment->columns().field(0, kShape);
    for (size_t i = piece.begin; i < piece.end; ++i) {
      words += PayloadWords(UnpackShape(shapes[i]), words);
    }
  }
  return words;
}

void PutSketch(const Sketch& sketch, Token* to, size_t words) {
  if (sketch.dense()) {
    *to = 0;
    std::memcpy(to + words % 2, sketch.data, words / 2 * 16);
    return;
  }
  if (sketch.fidelity == Fidelity::kCoupons) {
    std::transform(static_cast<uint32_t*>(sketch.data), static_cast<uint32_t*>(sketch.data) + words,
                   to, TokenOf);
  } else {
    for (size_t i = 0; i < words; ++i) to[i] = sketch.tokens()[i];
  }
  if (words > 1) std::sort(to, to + words);
}

// The least and the greatest of some numbers.
std::pair<int64_t, int64_t> EndsOf(std::span<const int64_t> numbers) {
  // Each comparison waits for the last of its own lane only.
  constexpr size_t kLanes = 4;
  std::array<int64_t, kLanes> least;
  least.fill(numbers.back());
  std::array<int64_t, kLanes> most = least;
  for (; numbers.size() >= kLanes; numbers = numbers.subspan(kLanes)) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      least[lane] = std::min(least[lane], numbers[lane]);
      most[lane] = std::max(most[lane], numbers[lane]);
    }
  }
  for (const int64_t number : numbers) {
    least[0] = std::min(least[0], number);
    most[0] = std::max(most[0], number);
  }
  return {std::ranges::min(least), std::ranges::max(most)};
}

// Appends the run's bits to `bits`, whose place in the block is left for the caller to add. The
// numbers are used up.
Run PackRun(std::span<int64_t> numbers, Array<uint64_t>& bits) {
  if (std::memcmp(numbers.data(), numbers.data() + 1, 8 * (numbers.size() - 1)) == 0) {
    return {.base = numbers.front()};
  }
  auto [base, most] = EndsOf(numbers);
  const uint8_t has_null = base == kNullInt ? 1 : 0;
  if (has_null != 0) {
    base = most;
    for (const int64_t number : numbers) base = std::min(base, number == kNullInt ? most : number);
    std::ranges::replace(numbers, kNullInt, --base);
  }
  const uint32_t width = BitWidth(static_cast<uint64_t>(most) - base);
  const Run run{base, static_cast<uint32_t>(bits.size()), static_cast<uint8_t>(width), has_null, 0};
  bits.resize(run.at + WordsOf(numbers.size(), width));
  uint64_t* next = bits.data() + run.at;
  uint64_t word = 0;
  uint32_t filled = 0;
  for (const int64_t number : numbers) {
    const uint64_t distance = static_cast<uint64_t>(number) - run.base;
    word |= distance << filled;
    filled += width;
    if (filled < 64) continue;
    *next++ = word;
    filled -= 64;
    word = filled == 0 ? 0 : distance >> (width - filled);
  }
  if (filled > 0) *next = word;
  return run;
}

class Encoder {
 public:
  Encoder(const Schema& schema, std::span<const FragmentPiece> pieces)
      : schema_(schema), pieces_(pieces) {
    for (const FragmentPiece& piece : pieces) block_.entry.cells += piece.end - piece.begin;
    numbers_.resize(size_t{columns_} * block_.entry.cells);
  }

  EncodedBlock Encode() && {
    TakeCells();
    TakeWindows();
    for (uint32_t d = 0; d < schema_.dimensions.size(); ++d) {
      schema_.dimensions[d].type == LabelType::kInt ? TakeInts(d) : TakeStrings(d);
    }
    PutColumns();
    for (const BlockPart part : {kColumns, kPayload}) {
      const Array<char>& bytes = block_.parts[part];
      block_.entry.bytes[part] = bytes.size();
      block_.entry.checksums[part] = Checksum({bytes.data(), bytes.size()});
    }
    return std::move(block_);
  }

 private:
  std::span<int64_t> Numbers(uint32_t column) {
    return {numbers_.data() + size_t{column} * block_.entry.cells, block_.entry.cells};
  }

  void TakeCells() {
    const size_t cells = block_.entry.cells;
    Array<char>& payload = block_.parts[kPayload];
    payload.resize(8 * PayloadWordsOf(pieces_));
    size_t i = 0;
    uint64_t end = 0;
    const int64_t* shapes = nullptr;
    const auto take = [&](size_t in_fragment, const Cell& cell) {
      const uint64_t words = PayloadWords(cell.sketch, end);
      PutSketch(cell.sketch, reinterpret_cast<Token*>(payload.data()) + end, words);
      end += words;
      const Totals& totals = cell.totals;
      const bool has_value = schema_.value_decimals && totals.has_value();
      const auto set = [&, row = numbers_.data() + i](BlockColumn column, uint64_t number) {
        row[column * cells] = static_cast<int64_t>(number);
      };
      set(kEndColumn, end - ++i);
      set(kShapeColumn, (shapes[in_fragment] & 0xff) | (has_value ? kHasValue : 0));
      set(kRepeatsColumn, totals.events - cell.sketch.count);
      block_.entry.dense_cells += cell.sketch.dense() ? 1 : 0;
      if (!schema_.value_decimals) return;
      set(kSumLowColumn, has_value ? totals.sum_low : kNullInt);
      set(kSumHighColumn, has_value ? totals.sum_high + (totals.sum_low >> 63) : 0);
      set(kMinColumn, has_value ? totals.min : kNullInt);
      set(kSpreadColumn, has_value ? static_cast<uint64_t>(totals.max) - totals.min : 0);
    };
    for (const FragmentPiece& piece : pieces_) {
      shapes = &piece.fragment->columns().field(0, kShape);
      piece.fragment->ForEachCell(piece.begin, piece.end, piece.payload_before, take);
    }
  }

  // Gives the least and the greatest.
  std::pair<int64_t, int64_t> CopyKeyWord(uint32_t word, uint32_t column) {
    int64_t* to = Numbers(column).data();
    for (const FragmentPiece& piece : pieces_) {
      to = std::copy_n(&piece.fragment->columns().key(piece.begin, word), piece.end - piece.begin,
                       to);
    }
    return EndsOf(Numbers(column));
  }

  void TakeWindows() {
    if (!schema_.windowed()) return void(std::ranges::fill(Numbers(kWindowColumn), 0));
    Box& box = block_.entry.box;
    std::tie(box.first_window, box.last_window) =
        CopyKeyWord(schema_.dimensions.size(), kWindowColumn);
    const int64_t length = schema_.window_seconds;
    // Starts are multiples of the length and below 2^39, so a product rounds to the quotient.
    const double scale = 1.0 / static_cast<double>(length);
    for (int64_t& start : Numbers(kWindowColumn)) {
      start = static_cast<int64_t>(static_cast<double>(start) * scale + (start < 0 ? -0.5 : 0.5));
    }
  }

  void TakeInts(uint32_t d) {
    const auto [least, most] = CopyKeyWord(d, FirstLabelColumn(schema_) + d);
    block_.entry.box.least.push_back(Owned(ListedLabel(LabelType::kInt, least, {})));
    block_.entry.box.most.push_back(Owned(ListedLabel(LabelType::kInt, most, {})));
  }

  // They are listed as they first appear.
  void TakeStrings(uint32_t d) {
    absl::flat_hash_map<std::string_view, int64_t> known;
    std::optional<std::string_view> least;
    std::string_view most;
    int64_t* to = Numbers(FirstLabelColumn(schema_) + d).data();
    for (const FragmentPiece& piece : pieces_) {
      const int64_t* words = &piece.fragment->columns().key(0, d);
      for (size_t i = piece.begin; i < piece.end; ++i, ++to) {
        if (i > piece.begin && words[i] == words[i - 1]) {
          *to = to[-1];
          continue;
        }
        const std::string_view text = words[i] == 0 ? "" : piece.fragment->labels[d][words[i] - 1];
        const auto [entry, is_new] =
            known.try_emplace(text, text.empty() ? kNullInt : std::ssize(text_));
        *to = entry->second;
        if (!is_new) continue;
        if (!text.empty()) text_.Add(text);
        least = std::min(least.value_or(text), text);
        most = std::max(most, text);
      }
    }
    const auto label = [](std::string_view text) { return text.empty() ? Label() : Owned(text); };
    block_.entry.box.least.push_back(label(least.value_or("")));
    block_.entry.box.most.push_back(label(most));
  }

  void PutColumns() {
    const size_t cells = block_.entry.cells;
    const size_t first_word = 2 + 2 * TilesOf(cells) * columns_;
    std::vector<Run> runs;
    Array<uint64_t> bits;
    for (size_t first = 0; first < cells; first += kTileCells) {
      for (uint32_t column = 0; column < columns_; ++column) {
        const size_t count = std::min<size_t>(kTileCells, cells - first);
        Run& run = runs.emplace_back(PackRun(Numbers(column).subspan(first, count), bits));
        if (run.width > 0) run.at += first_word;
      }
    }
    bits.push_back(0);
    const size_t offsets_at = 8 * (first_word + bits.size());
    const size_t text_at = offsets_at + 4 * (text_.size() + 1);
    Array<char>& out = block_.parts[kColumns];
    out.reserve((text_at + text_.bytes.size() + 7) / 8 * 8);
    Put(out,
        BlockHeader{block_.entry.cells, columns_, static_cast<uint8_t>(FirstLabelColumn(schema_)),
                    static_cast<uint16_t>(schema_.dimensions.size()),
                    static_cast<uint32_t>(text_.size()), static_cast<uint32_t>(offsets_at)});
    Put(out, runs.data(), runs.size());
    Put(out, bits.data(), bits.size());
    for (size_t i = 0; i <= text_.size(); ++i) {
      Put(out, static_cast<uint32_t>(text_at + text_.StartOf(i)));
    }
    Put(out, text_.bytes.data(), text_.bytes.size());
    out.resize((out.size() + 7) / 8 * 8, 0);
  }

  const Schema& schema_;
  const std::span<const FragmentPiece> pieces_;
  const uint8_t columns_ = FirstLabelColumn(schema_) + schema_.dimensions.size();
  Array<int64_t> numbers_;  // One column after another.
  TextList text_;
  EncodedBlock block_;
};

bool IsLayoutSound(const Schema& schema, const BlockEntry& entry, const BlockView& view,
                   size_t bytes) {
  const BlockHeader& header = view.header();
  if (header.cells != entry.cells || header.dimensions != entry.box.least.size() ||
      header.first_label_column != FirstLabelColumn(schema) ||
      header.columns < header.first_label_column + header.dimensions ||
      sizeof(Run) * (1 + TilesOf(header.cells) * header.columns) > bytes ||
      header.offsets_at % 4 != 0 || header.offsets_at + 4 * (header.labels + size_t{1}) > bytes) {
    return false;
  }
  for (uint32_t first = 0; first < header.cells; first += kTileCells) {
    for (uint32_t column = 0; column < header.columns; ++column) {
      const Run& run = view.RunOf(column, first);
      const size_t words = WordsOf(std::min(kTileCells, header.cells - first), run.width);
      if (run.width > 64 || 8 * (run.at + words + 1) > bytes) return false;
    }
  }
  const uint32_t* offsets = view.offsets();
  for (uint32_t i = 0; i < header.labels; ++i) {
    if (offsets[i] > offsets[i + 1] || offsets[i + 1] - offsets[i] > kMaxLabelBytes) return false;
  }
  return offsets[header.labels] <= bytes;
}

bool AreSketchesSound(const BlockEntry& entry, const BlockView& view) {
  uint64_t start = 0;
  uint32_t dense_cells = 0;
  for (uint32_t cell = 0; cell < entry.cells; ++cell) {
    const Sketch shape = view.ShapeAt(cell);
    const uint64_t words = view.StartOf(cell + 1) - start;
    if (shape.precision < kMinPrecision || shape.precision > kMaxPrecision ||
        (shape.dense() ? words != PayloadWords(shape, start)
                       : words > SparseLimit(shape.precision))) {
      return false;
    }
    start += words;
    dense_cells += shape.dense() ? 1 : 0;
  }
  return 8 * start == entry.bytes[kPayload] && dense_cells == entry.dense_cells;
}

bool AreKeysSound(const Schema& schema, const BlockView& view) {
  const BlockHeader& header = view.header();
  const auto all_within = [&](uint32_t column, int64_t least, int64_t most, bool may_be_null) {
    for (uint32_t first = 0; first < header.cells; first += kTileCells) {
      const Run& run = view.RunOf(column, first);
      if (run.has_null == 0 && run.width < 32 && run.base >= least &&
          run.base <= most - (int64_t{1} << run.width)) {
        continue;
      }
      for (uint32_t cell = first; cell < std::min(first + kTileCells, header.cells); ++cell) {
        const int64_t number = view.Get(column, cell);
        if ((number < least || number > most) && !(may_be_null && number == kNullInt)) return false;
      }
    }
    return true;
  };
  for (uint32_t d = 0; d < header.dimensions; ++d) {
    if (schema.dimensions[d].type == LabelType::kString &&
        !all_within(header.first_label_column + d, 0, int64_t{header.labels} - 1, true)) {
      return false;
    }
  }
  const int64_t length = std::max<int64_t>(schema.window_seconds, 1);
  return all_within(kWindowColumn, 2 * kEarliestTime / length - 1, kLatestTime / length, false);
}

}  // namespace

EncodedBlock EncodeBlock(const Schema& schema, std::span<const FragmentPiece> pieces) {
  return Encoder(schema, pieces).Encode();
}

bool AreSound(const Schema& schema, const BlockEntry& entry, std::string_view columns) {
  const BlockView view(columns.data(), nullptr);
  return columns.size() >= sizeof(BlockHeader) && columns.size() % 8 == 0 &&
         IsLayoutSound(schema, entry, view, columns.size()) && AreSketchesSound(entry, view) &&
         AreKeysSound(schema, view);
}

}  // namespace headcount
