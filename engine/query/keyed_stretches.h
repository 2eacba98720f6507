// Goes through a tile's stretches with the key of each. On a CPU it reads a batch of them ahead,
// and asks for the memory that looking their groups up will need.
#pragma once

#include "engine/query/groups.h"
#include "engine/query/stretches.h"

namespace headcount::HEADCOUNT_BACKEND {

struct KeyedStretch {
  Stretch stretch;
  uint32_t span;
  bool has_new_key;  // Unlike that of the stretch before.
  bool has_hash;     // Only of a new key, and not while groups are found in order.
  uint64_t hash;
  const int64_t* key;
};

class KeyedCursor {
  static constexpr uint32_t kBatch = kLookAhead > 0 ? 2 * kLookAhead : 1;

 public:
  // The caller's, since a GPU keeps no part of an object in registers if it has an array like this.
  using Keys = int64_t[kBatch][kMaxGroupWords];

  // `numbered` is how many of the table's groups have their keys there. `in_order` says that those
  // are likely to be in the order of the tile's cells.
  HEADCOUNT_DEVICE KeyedCursor(const Wave& wave, const Grouping& grouping, const GroupTable& table,
                               uint32_t numbered, bool in_order, uint32_t tile, Team team,
                               Keys& keys)
      : stretches_(wave, grouping, tile, team),
        table_(table),
        numbered_(numbered),
        guesses_(in_order && reader().part().is_block ? kGuesses : 0),
        keys_(keys) {}

  HEADCOUNT_DEVICE bool is_shared() const { return stretches_.is_shared(); }
  HEADCOUNT_DEVICE uint32_t part() const { return stretches_.part(); }
  HEADCOUNT_DEVICE const CellReader& reader() const { return stretches_.reader(); }

  // False at the end.
  HEADCOUNT_DEVICE bool Next() {
    if (++at_ >= count_) ReadBatch();
    return count_ > 0;
  }
  HEADCOUNT_DEVICE const KeyedStretch& item() const { return batch_[at_ % kBatch]; }

  // For each new key in turn.
  HEADCOUNT_DEVICE uint32_t GroupOf(const KeyedStretch& item) {
    // A GPU's thread has too few cells to spend guesses on its first.
    uint32_t group = item.has_hash || (kBatch == 1 && after_ == 0) ? kNoGroup : Guess(item.key);
    if (group == kNoGroup) {
      group = table_.Find(item.key, item.has_hash ? item.hash : table_.HashOf(item.key));
    }
    after_ = group + 1;
    return group;
  }

 private:
  static constexpr uint32_t kGuesses = 8;

  HEADCOUNT_DEVICE uint32_t Guess(const int64_t* key) {
    for (uint32_t group = after_; group < after_ + kGuesses && group < numbered_; ++group) {
      if (!table_.Same(table_.KeyOf(group), key)) continue;
      guesses_ += guesses_ < kGuesses ? 1 : 0;
      return group;
    }
    guesses_ -= guesses_ < 2 ? guesses_ : 2;
    return kNoGroup;
  }

  HEADCOUNT_DEVICE void ReadBatch() {
    const bool follows = guesses_ > 0;
    for (at_ = count_ = 0; count_ < kBatch && stretches_.Next(); ++count_) {
      KeyedStretch& item = batch_[count_ % kBatch];
      // One number at a time, as they were just stored, or the load would wait for both.
      item.stretch.begin = stretches_.stretch().begin;
      item.span = stretches_.span();
      item.stretch.end = stretches_.stretch().end;
      item.has_new_key = item.has_hash = false;
      if (table_.slots == nullptr) continue;
      int64_t* key = keys_[count_ % kBatch];
      const int64_t* before = has_key_ ? keys_[(count_ + kBatch - 1) % kBatch] : nullptr;
      item.has_new_key =
          reader().ReadKey(table_.layout, item.stretch.begin, key, before) || !has_key_;
      item.key = key;
      has_key_ = true;
      if (!item.has_new_key || follows) continue;
      item.has_hash = true;
      item.hash = table_.HashOf(item.key);
      Prefetch(table_.SlotOf(item.hash));
    }
    if (kBatch > 1 && !follows && numbered_ > 0) PrefetchKeys();
  }

  HEADCOUNT_DEVICE void PrefetchKeys() const {
    const uint32_t width = table_.layout.width();
    for (uint32_t i = 0; i < count_; ++i) {
      if (!batch_[i].has_hash) continue;
      const auto group = static_cast<uint32_t>(Everyone::Load(table_.SlotOf(batch_[i].hash)));
      Prefetch(table_.keys + size_t{group < numbered_ ? group : 0} * width);
    }
    for (uint32_t i = 0; table_.layout.text.bits != 0 && i < count_; ++i) {
      if (!batch_[i].has_hash) continue;
      const auto group = static_cast<uint32_t>(Everyone::Load(table_.SlotOf(batch_[i].hash)));
      for (uint32_t w = 0; group < numbered_ && w < width; ++w) {
        if (table_.layout.text[w]) Prefetch(TextBytes(table_.KeyOf(group)[w]));
      }
    }
  }

  StretchCursor stretches_;
  const GroupTable table_;
  const uint32_t numbered_;
  uint32_t guesses_;    // While there are any, a key's group is first looked for from `after_` on.
  uint32_t after_ = 0;  // One past the last group found.
  Keys& keys_;
  KeyedStretch batch_[kBatch];
  uint32_t at_ = 0;
  uint32_t count_ = 0;
  bool has_key_ = false;
};

}  // namespace headcount::HEADCOUNT_BACKEND
