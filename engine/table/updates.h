// The one form in which batches and fragments reach a table's cells.
#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "engine/table/hot_table.h"
#include "engine/table/tiles.h"

namespace headcount::HEADCOUNT_BACKEND {

// What is about to be added to each of some distinct cells. Building it changes nothing, but leaves
// its new labels pending in the table's dictionary.
struct Updates {
  uint32_t count = 0;
  const uint32_t* cells = nullptr;
  FreshKeys fresh;

  // The tokens of update i are from offsets[i] to offsets[i + 1]. They may repeat, and may be 0.
  uint32_t rows = 0;
  const Token* tokens = nullptr;
  const uint32_t* offsets = nullptr;
  const uint32_t* owners = nullptr;

  // If null, the tokens are whole. Otherwise these give their shape, or else registers to merge.
  const Sketch* sketches = nullptr;
  // If null, each token is one event with no value.
  const Totals* totals = nullptr;
  bool absolute_totals = false;
};

// A cell's sketch before and after.
struct Plan {
  Sketch old;
  Sketch next;
};

// Any rows: resolves each to its cell, sorts by cell and reduces by key.
Updates FromRows(Scratch& scratch, const HotTable& hot, const Tiles& tiles);

// Many rows that all go to one cell, with no per-row state. Nothing if they do not, or if the rows
// are few, or if the cell is or turns dense and `keep_tokens` says that all its tokens are wanted.
std::optional<Updates> FromRowsOfOneCell(Scratch& scratch, const HotTable& hot, const Tiles& tiles,
                                         absl::FunctionRef<bool(bool is_dense)> keep_tokens);

// The fragment must outlive the result.
Updates FromFragment(Scratch& scratch, HotTable& hot, const Fragment& fragment);

// Cells and their keys, to be written as a fragment.
struct CellList {
  const Cell* cells;
  const int64_t* keys;
  Permutation key_rows;
  uint32_t count;
};

// Takes cells from the front, at least one, until their sketches and labels reach `max_bytes`.
Fragment PackCells(Scratch& scratch, const Schema& schema, CellList list, size_t max_bytes);

// The same within about `max_bytes` in all, from a list whose keys are in order. The list loses the
// cells that were taken.
Fragment PackFront(Scratch& scratch, const Schema& schema, CellList& list, size_t max_bytes);

class Auditor;

struct CommitOptions {
  bool ignore_limits = false;
  Auditor* auditor = nullptr;
  std::vector<Fragment>* changes = nullptr;
};

// For the steps of a change that has begun to take effect, and so cannot be refused. `step` must
// change nothing if it throws. The caller has made sure that the device has the memory, so that
// only a query or the cache can have taken it since, and those give it back.
void Insist(Budget& budget, absl::FunctionRef<void()> step);

// Works out exactly what the updates need, throws Refusal if that does not fit, and applies them.
void Commit(Scratch& scratch, HotTable& hot, const Updates& updates, const CommitOptions& options);

}  // namespace headcount::HEADCOUNT_BACKEND
