// String labels on the back end: finding those that repeat, ordering them and fetching their text.
#pragma once

#include "engine/primitives/sorting.h"

namespace headcount::HEADCOUNT_BACKEND {

// One word of each of some keys.
struct LabelColumn {
  int64_t* words;
  size_t stride;
  uint32_t count;

  HEADCOUNT_DEVICE int64_t& operator[](size_t row) const { return words[row * stride]; }
};

struct Labels {
  const int64_t* words = nullptr;
  uint32_t count = 0;
};

// Of their text if `by_text`, and otherwise of their words.
const uint32_t* HashLabels(Scratch& scratch, LabelColumn column, uint64_t salt, bool by_text);

// Replaces each word but 0 by `base` plus its place among the distinct ones, from 1, and gives
// those. Equal strings at different addresses count as one only `by_text`.
Labels NumberLabels(Scratch& scratch, LabelColumn column, bool by_text, int64_t base = 0);

// Where each label would start if they lay side by side, and one more place for their end.
uint64_t* TextOffsets(Scratch& scratch, Labels labels);
void CopyText(Scratch& scratch, Labels labels, const uint64_t* offsets, char* to);

// Appends the column's strings to a list on the host, and replaces their words by their numbers.
void ListLabels(Scratch& scratch, LabelColumn column, TextList& list);

// SortRows for keys in which equal strings have the same address.
Permutation SortKeys(Scratch& scratch, Words keys, TextWords text, uint32_t count,
                     RunStarts* runs = nullptr);

// Copies some labels to the device, as words.
const int64_t* UploadLabels(Scratch& scratch, std::span<const Label> labels, bool is_text);

}  // namespace headcount::HEADCOUNT_BACKEND
