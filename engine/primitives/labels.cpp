#include "engine/primitives/labels.h"

#include "common/id.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// Each round sorts the labels that are still tied by their next bytes. Until a label's rank is
// settled, it is that of the first of those it ties with.
const uint32_t* RankLabels(Scratch& scratch, Labels labels) {
  constexpr uint32_t kChunks = 3;
  constexpr uint32_t kWidth = kChunks + 2;
  auto* ranks = scratch.Filled<uint32_t>(labels.count, 0);
  auto* tied = scratch.Take<uint32_t>(labels.count);
  scratch->ForEach(labels.count, [=] HEADCOUNT_KERNEL(size_t i) { tied[i] = i; });
  for (uint32_t count = labels.count, at = 0; count > 1; at += 8 * kChunks) {
    Scratch round = scratch.Nested();
    auto* words = round.Take<int64_t>(size_t{count} * kWidth);
    round->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
      const int64_t label = labels.words[tied[i]];
      int64_t* row = words + i * kWidth;
      row[0] = ranks[tied[i]];
      for (uint32_t k = 0; k < kChunks; ++k) {
        row[1 + k] = SwapBytes(TextChunk(label, at + 8 * k)) ^ uint64_t { 1 } << 63;
      }
      row[kWidth - 1] = std::min(TextLength(label) - at, 8 * kChunks + 1);
    });
    RunStarts after;
    const Permutation order = SortRows(round, {words, kWidth, kWidth}, count, &after);
    const RunStarts before = EqualRows(round, {words, kWidth, 1}, order, count);

    auto* sorted = round.Take<uint32_t>(count);
    auto* marks = round.Take<uint32_t>(count + 1);
    round->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
      if (kLookAhead > 0 && i + kLookAhead < count) {
        const uint32_t soon = tied[order[i + kLookAhead]];
        Prefetch(ranks + soon);
        Prefetch(labels.words + soon);
      }
      const uint32_t* run = after.offsets + after.owners[i];
      sorted[i] = tied[order[i]];
      ranks[sorted[i]] += run[0] - before.offsets[before.owners[i]];
      const bool goes_on = TextLength(labels.words[sorted[i]]) > at + 8 * kChunks;
      marks[i] = run[1] - run[0] > 1 && goes_on ? 1 : 0;
    });
    const Picked still = Pick(round, marks, count, {sorted});
    count = still.count;
    round->Copy(tied, still.rows.rows, count * sizeof(uint32_t));
  }
  return ranks;
}

}  // namespace

const uint32_t* HashLabels(Scratch& scratch, LabelColumn column, uint64_t salt, bool by_text) {
  auto* hashes = scratch.Take<uint32_t>(column.count);
  scratch->ForEach(column.count, [=] HEADCOUNT_KERNEL(size_t row) {
    if (kLookAhead > 0 && by_text && row + kLookAhead < column.count)
      Prefetch(TextBytes(column[row + kLookAhead]));
    hashes[row] = MixLabel(salt, column[row], by_text) >> 32;
  });
  return hashes;
}

Labels NumberLabels(Scratch& scratch, LabelColumn column, bool by_text, int64_t base) {
  constexpr uint32_t kFree = ~0U;
  static const uint64_t kSalt = NewId();
  if (column.count == 0) return {};
  auto* distinct = scratch.Take<int64_t>(column.count);
  // Rows with the same label meet in a table of row numbers, where the first to come stays.
  Scratch temporary = scratch.Nested();
  const uint32_t mask = SlotsFor(column.count) - 1;
  auto* claims = temporary.Filled<uint32_t>(size_t{mask} + 1, 0xff);
  auto* firsts = temporary.Take<uint32_t>(column.count);
  auto* numbers = temporary.Take<uint32_t>(column.count + 1);
  const uint32_t* hashes = HashLabels(temporary, column, kSalt, by_text);
  scratch->ForEach(column.count, [=] HEADCOUNT_KERNEL(size_t row) {
    if (kLookAhead > 0 && row + kLookAhead < column.count)
      Prefetch(claims + (hashes[row + kLookAhead] & mask));
    const int64_t word = column[row];
    uint32_t first = kFree;
    for (uint32_t slot = hashes[row]; word != 0; ++slot) {
      uint32_t* claim = claims + (slot & mask);
      first = Everyone::Load(claim);
      if (first == kFree) first = Everyone::CompareSwap<uint32_t>(claim, kFree, row);
      if (first == kFree) first = row;
      if (hashes[first] == hashes[row] && SameLabel(column[first], word, by_text)) break;
    }
    firsts[row] = first;
    numbers[row] = first == row ? 1 : 0;
  });
  const uint32_t count = scratch.Scan(numbers, column.count);
  scratch->ForEach(count == 0 ? 0 : column.count, [=] HEADCOUNT_KERNEL(size_t row) {
    if (firsts[row] == row) distinct[numbers[row]] = column[row];
    if (firsts[row] != kFree) column[row] = base + numbers[firsts[row]] + 1;
  });
  return {distinct, count};
}

uint64_t* TextOffsets(Scratch& scratch, Labels labels) {
  auto* offsets = scratch.Take<uint64_t>(labels.count + 1);
  scratch->ForEach(labels.count,
                   [=] HEADCOUNT_KERNEL(size_t i) { offsets[i] = TextLength(labels.words[i]); });
  scratch.ScanOnly(offsets, labels.count);
  return offsets;
}

void CopyText(Scratch& scratch, Labels labels, const uint64_t* offsets, char* to) {
  scratch->ForEach(labels.count, [=] HEADCOUNT_KERNEL(size_t i) {
    memcpy(to + offsets[i], TextBytes(labels.words[i]), TextLength(labels.words[i]));
  });
}

void ListLabels(Scratch& parent, LabelColumn column, TextList& list) {
  Scratch scratch = parent.Nested();
  const Labels labels = NumberLabels(scratch, column, false, static_cast<int64_t>(list.size()));
  if (labels.count == 0) return;
  const uint64_t* offsets = TextOffsets(scratch, labels);
  Array<uint64_t> ends;
  scratch.ReadInto(ends, offsets + 1, labels.count);
  char* text = scratch.Take<char>(ends.back());
  CopyText(scratch, labels, offsets, text);
  for (const uint64_t end : ends) list.ends.push_back(list.bytes.size() + end);
  scratch.ReadInto(list.bytes, text, ends.back());
}

Permutation SortKeys(Scratch& scratch, Words keys, TextWords text, uint32_t count,
                     RunStarts* runs) {
  if (text.bits == 0 || count < 2) return SortRows(scratch, keys, count, runs);
  Scratch copy = scratch.Nested();
  auto* words = copy.Take<int64_t>(size_t{count} * keys.stride);
  scratch->Copy(words, keys.words, size_t{count} * keys.stride * sizeof(int64_t));
  for (uint32_t word = 0; word < keys.used; ++word) {
    if (!text[word]) continue;
    Scratch temporary = scratch.Nested();
    const LabelColumn column{words + word, keys.stride, count};
    const uint32_t* ranks = RankLabels(temporary, NumberLabels(temporary, column, false));
    scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
      if (column[i] != 0) column[i] = ranks[column[i] - 1] + 1;
    });
  }
  return SortRows(scratch, {words, keys.stride, keys.used}, count, runs);
}

const int64_t* UploadLabels(Scratch& scratch, std::span<const Label> labels, bool is_text) {
  TextList list;
  std::vector<int64_t> words;
  for (const Label& label : labels) {
    if (is_text) list.Add(label.index() == 0 ? "" : std::string_view(std::get<std::string>(label)));
    if (!is_text) words.push_back(label.index() == 0 ? kNullInt : std::get<int64_t>(label));
  }
  const char* text = scratch.Copy(list.bytes);
  for (size_t i = 0; i < list.size(); ++i) {
    words.push_back(TextWord(text + list.StartOf(i), list[i].size()));
  }
  return scratch.Copy(words);
}

}  // namespace headcount::HEADCOUNT_BACKEND
