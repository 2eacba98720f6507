#include "engine/primitives/dictionary.h"

#include "common/id.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr size_t kLeastTextChunkBytes = 256;

// None may be in the dictionary yet. Those that are 0 are left out.
void EnterLabels(Scratch& scratch, DictionaryView view, Labels labels) {
  scratch->ForEach(labels.count, [=] HEADCOUNT_KERNEL(size_t i) {
    if (kLookAhead > 0 && i + 2 * kLookAhead < labels.count) {
      Prefetch(TextBytes(labels.words[i + 2 * kLookAhead]));
      Prefetch(view.SlotAt(view.HomeOf(labels.words[i + kLookAhead])));
    }
    const int64_t word = labels.words[i];
    if (word == 0) return;
    uint32_t slot = view.HomeOf(word);
    while (Everyone::CompareSwap(view.SlotAt(slot), int64_t{0}, word) != 0) ++slot;
  });
}

DictionaryView ViewOfSlots(int64_t* slots, size_t count) {
  static const uint64_t kSalt = NewId();
  return {slots, static_cast<uint32_t>(count), kSalt};
}

}  // namespace

DictionaryView LabelSet(Scratch& scratch, Labels labels) {
  const size_t slots = SlotsFor(labels.count);
  const DictionaryView set = ViewOfSlots(scratch.Filled<int64_t>(slots, 0), slots);
  EnterLabels(scratch, set, labels);
  return set;
}

DictionaryView Dictionary::view() const {
  return ViewOfSlots(slots_.as<int64_t>(), slots_.bytes() / sizeof(int64_t));
}

size_t Dictionary::pending_bytes() const {
  return SlotsFor(size_t{count_} + pending_.labels.count) * sizeof(int64_t) - slots_.bytes() +
         pending_.chunk.bytes();
}

void Dictionary::Resolve(Scratch& scratch, LabelColumn column) {
  TakeBack();
  if (column.count == 0) return;
  const DictionaryView known = view();
  auto* missing = scratch.Take<int64_t>(column.count);
  auto* any_missing = scratch.Filled<uint32_t>(1, 0);
  const uint32_t* homes =
      known.slot_count > 0 ? HashLabels(scratch, column, known.salt, true) : nullptr;
  scratch->ForEach(column.count, [=] HEADCOUNT_KERNEL(size_t i) {
    if (kLookAhead > 0 && homes != nullptr && i + 2 * kLookAhead < column.count) {
      Prefetch(known.SlotAt(homes[i + 2 * kLookAhead]));
      Prefetch(TextBytes(*known.SlotAt(homes[i + kLookAhead])));
    }
    const int64_t found = homes != nullptr ? known.Find(column[i], homes[i]) : 0;
    missing[i] = found == 0 ? column[i] : 0;
    column[i] = found;
    if (missing[i] != 0) Everyone::Max(any_missing, 1U);
  });
  if (scratch.Read(any_missing) == 0) return;

  const Labels fresh = NumberLabels(scratch, {missing, 1, column.count}, true);
  if (uint64_t{count_} + fresh.count > 1U << 30) {
    throw Refusal{absl::ResourceExhaustedError("a hot table holds at most 2^30 labels")};
  }
  const uint64_t* offsets = TextOffsets(scratch, fresh);
  auto* copies = scratch.Take<int64_t>(fresh.count);
  Pending pending{{copies, fresh.count}, scratch.Read(offsets + fresh.count)};
  char* text = nullptr;
  if (pending.text_bytes <= free_) {
    text = chunks_.back().as<char>() + chunks_.back().bytes() - free_;
  } else {
    pending.chunk =
        scratch.NewBuffer(std::max({pending.text_bytes, text_bytes_ / 8, kLeastTextChunkBytes}));
    text = pending.chunk.as<char>();
  }
  CopyText(scratch, fresh, offsets, text);
  scratch->ForEach(column.count, [=] HEADCOUNT_KERNEL(size_t i) {
    const auto copy = [&](size_t k) {
      return TextWord(text + offsets[k], offsets[k + 1] - offsets[k]);
    };
    if (i < fresh.count) copies[i] = copy(i);
    if (missing[i] != 0) column[i] = copy(missing[i] - 1);
  });
  pending_ = std::move(pending);
}

void Dictionary::Keep(Scratch& scratch) {
  if (pending_.labels.count == 0) return;
  const size_t slot_bytes = SlotsFor(size_t{count_} + pending_.labels.count) * sizeof(int64_t);
  if (slot_bytes > slots_.bytes()) {
    const DictionaryView old = view();
    const Buffer old_slots = std::exchange(slots_, scratch.NewBuffer(slot_bytes));
    scratch->Fill(slots_.as<char>(), 0, slot_bytes);
    EnterLabels(scratch, view(), {old.slots, old.slot_count});
  }
  EnterLabels(scratch, view(), pending_.labels);
  count_ += pending_.labels.count;
  if (pending_.chunk.bytes() > 0) {
    text_bytes_ += free_ = pending_.chunk.bytes();
    chunks_.push_back(std::move(pending_.chunk));
  }
  free_ -= pending_.text_bytes;
  TakeBack();
}

}  // namespace headcount::HEADCOUNT_BACKEND
