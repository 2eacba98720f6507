// A table's cells and keys, numbered from 0 with no gaps, and the hash table that finds them.
#pragma once

#include "engine/primitives/sorting.h"

namespace headcount::HEADCOUNT_BACKEND {

inline constexpr uint32_t kNoCell = ~0U;
// Leaves the top bit of a cell's number free, and keeps every count within an int.
inline constexpr uint32_t kMaxCells = 1U << 30;

struct CellsView {
  Cell* cells;
  int64_t* keys;
  // A cell's number, under the bits of its hash that did not choose the slot. Half are kNoCell.
  uint32_t* slots;
  uint32_t count;
  uint32_t key_words;
  uint32_t slot_mask;
  uint64_t salt;  // Random, so that nobody can choose labels that collide.

  HEADCOUNT_DEVICE int64_t* KeyOf(size_t cell) const { return keys + cell * key_words; }

  HEADCOUNT_DEVICE uint32_t HashOf(const int64_t* key) const {
    uint64_t hash = salt;
    for (uint32_t word = 0; word < key_words; ++word) hash = MixWord(hash, key[word]);
    return hash >> 32;
  }

  // The next cell from `slot` on whose hash may be this one, or kNoCell. There must be cells.
  HEADCOUNT_DEVICE uint32_t Candidate(uint32_t hash, uint32_t& slot) const {
    while (true) {
      const uint32_t entry = slots[slot++ & slot_mask];
      if (entry == kNoCell) return kNoCell;
      if ((entry ^ hash) <= slot_mask) return entry & slot_mask;
    }
  }

  HEADCOUNT_DEVICE uint32_t Find(const int64_t* key) const { return Find(key, HashOf(key)); }
  HEADCOUNT_DEVICE uint32_t Find(const int64_t* key, uint32_t hash) const {
    if (count == 0) return kNoCell;
    for (uint32_t slot = hash;;) {
      const uint32_t cell = Candidate(hash, slot);
      if (cell == kNoCell || SameWords(KeyOf(cell), key, key_words)) return cell;
    }
  }
};

// Keys that have no cell yet. They will get the next numbers, in this order.
struct FreshKeys {
  uint32_t count = 0;
  const int64_t* keys = nullptr;
  const uint32_t* rows = nullptr;  // Of `keys`.
};

class CellIndex {
 public:
  CellIndex(Device& device, Budget& budget, uint32_t key_words);

  CellsView view() const;
  uint32_t count() const { return count_; }
  size_t bytes() const { return cells_.bytes() + keys_.bytes() + slots_.bytes(); }
  size_t bytes_per_cell() const { return sizeof(Cell) + key_words_ * sizeof(int64_t); }

  // Writes the number that each row's cell has or will have, and changes nothing. A row for which
  // `skip` is set gets the number after all of those.
  FreshKeys Resolve(Scratch& scratch, const int64_t* keys, const uint8_t* skip, uint32_t rows,
                    uint32_t* numbers) const;

  // The least by which bytes() must grow to take `fresh` more cells.
  size_t BytesToAdd(uint32_t fresh) const;
  // Makes that room, and uses up to `spare_bytes` more for later cells.
  void Reserve(Scratch& scratch, uint32_t fresh, size_t spare_bytes);
  // Once it has a fair part of so many cells, Reserve makes room for all in one step.
  void Expect(uint32_t cells) { expected_ = cells; }
  // The caller must then write the new cells.
  void Add(Scratch& scratch, const FreshKeys& fresh);

  // Keeps these cells, which ascend, and gives back the room of the others.
  void Keep(Scratch& scratch, Picked kept);
  // Needed after keys have been rewritten.
  void Rehash(Scratch& scratch);

 private:
  void Resize(Scratch& scratch, size_t capacity, Picked kept);

  Device& device_;
  Budget& budget_;
  uint32_t key_words_;
  uint32_t count_ = 0;
  uint32_t expected_ = 0;
  uint64_t salt_;
  Buffer cells_;
  Buffer keys_;
  Buffer slots_;
};

}  // namespace headcount::HEADCOUNT_BACKEND
