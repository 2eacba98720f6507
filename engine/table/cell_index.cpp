#include "engine/table/cell_index.h"

#include "common/id.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// Marks a number that is still the row which first had the same fresh key.
constexpr uint32_t kPending = 1U << 31;

void Enter(Scratch& scratch, CellsView view, uint32_t first) {
  scratch->ForEach(view.count - first, [=] HEADCOUNT_KERNEL(size_t i) {
    const uint32_t cell = first + i;
    if (kLookAhead > 0 && cell + kLookAhead < view.count) {
      Prefetch(view.slots + (view.HashOf(view.KeyOf(cell + kLookAhead)) & view.slot_mask));
    }
    uint32_t slot = view.HashOf(view.KeyOf(cell));
    const uint32_t entry = (slot & ~view.slot_mask) | cell;
    while (Everyone::CompareSwap(view.slots + (slot & view.slot_mask), kNoCell, entry) != kNoCell) {
      ++slot;
    }
  });
}

}  // namespace

CellIndex::CellIndex(Device& device, Budget& budget, uint32_t key_words)
    : device_(device), budget_(budget), key_words_(key_words), salt_(NewId()) {}

CellsView CellIndex::view() const {
  return {cells_.as<Cell>(),
          keys_.as<int64_t>(),
          slots_.as<uint32_t>(),
          count_,
          key_words_,
          static_cast<uint32_t>(slots_.bytes() / sizeof(uint32_t) - 1),
          salt_};
}

FreshKeys CellIndex::Resolve(Scratch& scratch, const int64_t* keys, const uint8_t* skip,
                             uint32_t rows, uint32_t* numbers) const {
  const CellsView index = view();
  const uint32_t width = key_words_;
  // Rows with the same fresh key meet in a table of row numbers, where the first to come stays.
  // As in the index, the spare bits of each hold some of its hash.
  Scratch temporary = scratch.Nested();
  const uint32_t claim_mask = SlotsFor(rows) - 1;
  auto* claims = temporary.Filled<uint32_t>(claim_mask + 1, 0xff);
  auto* hashes = temporary.Take<uint32_t>(rows);
  auto* places = temporary.Take<uint32_t>(rows + 1);  // Among the fresh keys.
  scratch->ForEach(
      rows, [=] HEADCOUNT_KERNEL(size_t row) { hashes[row] = index.HashOf(keys + row * width); });

  scratch->ForEach(rows, [=] HEADCOUNT_KERNEL(size_t row) {
    if (kLookAhead > 0 && row + 2 * kLookAhead < rows && index.count > 4096) {
      Prefetch(index.slots + (hashes[row + 2 * kLookAhead] & index.slot_mask));
      const uint32_t hash = hashes[row + kLookAhead];
      uint32_t soon = hash;
      const uint32_t cell = index.Candidate(hash, soon);
      cell == kNoCell ? Prefetch(claims + (hash & claim_mask)) : Prefetch(index.KeyOf(cell));
    }
    numbers[row] = kNoCell;
    places[row] = 0;
    if (skip != nullptr && skip[row] != 0) return;
    const int64_t* key = keys + row * width;
    numbers[row] = index.Find(key, hashes[row]);
    for (uint32_t slot = hashes[row]; numbers[row] == kNoCell; ++slot) {
      uint32_t* claim = claims + (slot & claim_mask);
      const uint32_t tag = hashes[row] & ~claim_mask;
      uint32_t first = Everyone::Load(claim);
      if (first == kNoCell) first = Everyone::CompareSwap<uint32_t>(claim, kNoCell, tag | row);
      first = first == kNoCell ? row : first ^ tag;
      if (first == row) places[row] = 1;
      if (first <= claim_mask && SameWords(keys + size_t{first} * width, key, width)) {
        numbers[row] = kPending | first;
      }
    }
  });

  const uint32_t fresh = scratch.Scan(places, rows);
  if (uint64_t{count_} + fresh > kMaxCells) {
    throw Refusal{absl::ResourceExhaustedError("a hot table holds at most 2^30 cells")};
  }
  auto* fresh_rows = scratch.Take<uint32_t>(fresh);
  scratch->ForEach(fresh > 0 || skip != nullptr ? rows : 0, [=] HEADCOUNT_KERNEL(size_t row) {
    const uint32_t number = numbers[row];
    if (number < kPending) return;
    if (number == (kPending | row)) fresh_rows[places[row]] = row;
    numbers[row] = index.count + (number == kNoCell ? fresh : places[number - kPending]);
  });
  return {fresh, keys, fresh_rows};
}

size_t CellIndex::BytesToAdd(uint32_t fresh) const {
  const size_t count = size_t{count_} + fresh;
  const size_t capacity = cells_.bytes() / sizeof(Cell);
  return (count - std::min(count, capacity)) * bytes_per_cell() +
         (std::max(SlotsFor(count) * sizeof(uint32_t), slots_.bytes()) - slots_.bytes());
}

void CellIndex::Reserve(Scratch& scratch, uint32_t fresh, size_t spare_bytes) {
  const size_t count = size_t{count_} + fresh;
  const bool leaps = count > expected_ / 16 && expected_ * 2 * bytes_per_cell() <= spare_bytes;
  const size_t wanted = leaps ? std::max<size_t>(count, expected_) : count;
  if (count * sizeof(Cell) > cells_.bytes()) {
    Resize(scratch, wanted + std::min(wanted / 4, spare_bytes / bytes_per_cell()), {count_, {}});
  }
  if (SlotsFor(count) * sizeof(uint32_t) > slots_.bytes()) {
    slots_ = Buffer(device_, budget_, SlotsFor(wanted) * sizeof(uint32_t));
    Rehash(scratch);
  }
}

void CellIndex::Add(Scratch& scratch, const FreshKeys& fresh) {
  const uint32_t first = count_;
  count_ += fresh.count;
  const CellsView index = view();
  scratch->ForEach(fresh.count, [=] HEADCOUNT_KERNEL(size_t i) {
    const int64_t* key = fresh.keys + size_t{fresh.rows[i]} * index.key_words;
    for (uint32_t word = 0; word < index.key_words; ++word)
      index.KeyOf(first + i)[word] = key[word];
  });
  Enter(scratch, index, first);
}

void CellIndex::Keep(Scratch& scratch, Picked kept) {
  Buffer slots(device_, budget_, SlotsFor(kept.count) * sizeof(uint32_t));
  Resize(scratch, kept.count, kept);
  slots_ = std::move(slots);
  Rehash(scratch);
}

void CellIndex::Rehash(Scratch& scratch) {
  scratch->Fill(slots_.as<uint32_t>(), 0xff, slots_.bytes());
  Enter(scratch, view(), 0);
}

namespace {

void Gather(Scratch& scratch, CellsView from, Picked kept, Cell* cells, int64_t* keys) {
  scratch->ForEach(kept.count, [=] HEADCOUNT_KERNEL(size_t i) {
    cells[i] = from.cells[kept.rows[i]];
    for (uint32_t word = 0; word < from.key_words; ++word) {
      keys[i * from.key_words + word] = from.KeyOf(kept.rows[i])[word];
    }
  });
}

}  // namespace

void CellIndex::Resize(Scratch& scratch, size_t capacity, Picked kept) {
  Buffer cells(device_, budget_, capacity * sizeof(Cell));
  Buffer keys(device_, budget_, capacity * key_words_ * sizeof(int64_t));
  Gather(scratch, view(), kept, cells.as<Cell>(), keys.as<int64_t>());
  cells_ = std::move(cells);
  keys_ = std::move(keys);
  count_ = kept.count;
}

}  // namespace headcount::HEADCOUNT_BACKEND
