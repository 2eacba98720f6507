// Keeps one copy of each string label on the back end, so that equal labels have equal words.
#pragma once

#include "engine/primitives/labels.h"

namespace headcount::HEADCOUNT_BACKEND {

struct DictionaryView {
  int64_t* slots;  // Words; 0 is free.
  uint32_t slot_count;
  uint64_t salt;

  HEADCOUNT_DEVICE uint32_t HomeOf(int64_t word) const { return MixLabel(salt, word, true) >> 32; }

  HEADCOUNT_DEVICE int64_t* SlotAt(uint32_t slot) const {
    return slots + (slot & (slot_count - 1));
  }

  // The dictionary's word for the same string, or 0.
  HEADCOUNT_DEVICE int64_t Find(int64_t word) const { return Find(word, HomeOf(word)); }
  HEADCOUNT_DEVICE int64_t Find(int64_t word, uint32_t home) const {
    if (word == 0 || slot_count == 0) return 0;
    for (uint32_t slot = home;; ++slot) {
      const int64_t found = *SlotAt(slot);
      if (found == 0 || SameLabel(found, word, true)) return found;
    }
  }
};

// Of labels whose text stays where it is. It lasts as long as `scratch`.
DictionaryView LabelSet(Scratch& scratch, Labels labels);

class Dictionary {
 public:
  DictionaryView view() const;
  size_t bytes() const { return slots_.bytes() + text_bytes_; }
  // By how much Keep would make that grow.
  size_t pending_bytes() const;

  // Gives each label the word that it has, or will have after Keep. The new labels are pending
  // until then, and `scratch` must last as long.
  void Resolve(Scratch& scratch, LabelColumn column);
  // May throw Refusal, and then changes nothing.
  void Keep(Scratch& scratch);
  // Forgets the pending labels.
  void TakeBack() { pending_ = {}; }

 private:
  struct Pending {
    Labels labels;
    size_t text_bytes = 0;
    Buffer chunk;  // If the newest has no room for them.
  };

  Buffer slots_;
  uint32_t count_ = 0;
  std::vector<Buffer> chunks_;
  size_t text_bytes_ = 0;
  size_t free_ = 0;  // At the end of the newest chunk.
  Pending pending_;
};

}  // namespace headcount::HEADCOUNT_BACKEND
