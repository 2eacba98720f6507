// Sorting and run-length encoding, on which grouping, ranking and exact counting are built.
#pragma once

#include "engine/primitives/scratch.h"

namespace headcount::HEADCOUNT_BACKEND {

// Rows of signed words, most significant first, `stride` words apart.
struct Words {
  const int64_t* words;
  uint32_t stride;
  uint32_t used;  // Only the first `used` words of a row count.

  HEADCOUNT_DEVICE const int64_t* operator[](size_t row) const { return words + row * stride; }
};

HEADCOUNT_DEVICE bool SameWords(const int64_t* a, const int64_t* b, uint32_t count) {
  for (uint32_t word = 0; word < count; ++word) {
    if (a[word] != b[word]) return false;
  }
  return true;
}

// Row numbers. Null stands for 0, 1, 2 and so on.
struct Permutation {
  const uint32_t* rows = nullptr;

  HEADCOUNT_DEVICE uint32_t operator[](size_t i) const { return rows == nullptr ? i : rows[i]; }
};

struct Bounds {
  int64_t least;
  int64_t most;
};

struct RunStarts {
  uint32_t count = 0;
  const uint32_t* offsets = nullptr;  // count + 1 positions.
  const uint32_t* owners = nullptr;   // The run of each position.
};

// A stable sort, which spends passes only on the bits in which rows differ. If asked, it also finds
// the runs of equal rows.
Permutation SortRows(Scratch& scratch, Words rows, uint32_t count, RunStarts* runs = nullptr);

// The runs of equal rows, in this order.
RunStarts EqualRows(Scratch& scratch, Words rows, Permutation order, uint32_t count);

// For uint32_t and uint64_t.
template <typename Key>
RunStarts EncodeRuns(Scratch& scratch, const Key* sorted, uint32_t count);

// Sorts a copy of the keys, and encodes its runs.
struct SortedKeys {
  const uint64_t* keys;
  RunStarts runs;
};
SortedKeys SortAndEncode(Scratch& scratch, const uint64_t* keys, uint32_t count);

struct Picked {
  uint32_t count = 0;
  Permutation rows;
};

// The rows marked 1, as numbered by `among`. `marks` has count + 1 places and is used up.
Picked Pick(Scratch& scratch, uint32_t* marks, uint32_t count, Permutation among = {});

}  // namespace headcount::HEADCOUNT_BACKEND
