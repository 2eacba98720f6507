// Removes cells from a hot table. They stay in place as void ones, so that the totals in the log
// still mean the same cells.
#include "engine/table/hot_table.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

enum Holding : int { kHeldBytes, kHeldDense, kHeldCells };

// Gives the cells' string labels the words of a new dictionary.
std::shared_ptr<Dictionary> CopyLabels(Scratch& scratch, const HotTable& hot, int64_t* keys) {
  auto dictionary = std::make_shared<Dictionary>();
  const CellsView view = hot.index.view();
  for (uint32_t d = 0; d < hot.schema.dimensions.size(); ++d) {
    if (hot.schema.dimensions[d].type != LabelType::kString) continue;
    Scratch temporary = scratch.Nested();
    dictionary->Resolve(temporary, {keys + d, view.key_words, view.count});
    dictionary->Keep(temporary);
  }
  return dictionary;
}

}  // namespace

void Void(HotTable& hot, const Predicate& predicate) {
  Scratch scratch = hot.NewScratch();
  const CellsView view = hot.index.view();
  const Picked picked = Select(scratch, hot, predicate);
  if (picked.count == 0) return;
  auto* sums = scratch.Take<Sums>(picked.count + 1);
  scratch->ForEach(picked.count, [=] HEADCOUNT_KERNEL(size_t i) {
    const Cell& cell = view.cells[picked.rows[i]];
    sums[i] = {{cell.sketch.bytes(), cell.sketch.dense() ? 1U : 0U, cell.is_void() ? 0U : 1U}};
  });
  const Sums freed = scratch.Scan(sums, picked.count);
  scratch->ForEach(picked.count,
                   [=] HEADCOUNT_KERNEL(size_t i) { view.cells[picked.rows[i]] = {}; });
  scratch->Wait();
  hot.arena.Release(freed.of[kHeldBytes]);
  hot.dense_cells -= freed.of[kHeldDense];
  hot.cells -= freed.of[kHeldCells];
}

void Repack(HotTable& hot) {
  Scratch scratch = hot.NewScratch();
  const CellsView old = hot.index.view();
  auto* marks = scratch.Take<uint32_t>(old.count + 1);
  scratch->ForEach(old.count,
                   [=] HEADCOUNT_KERNEL(size_t i) { marks[i] = old.cells[i].is_void() ? 0 : 1; });
  hot.index.Keep(scratch, Pick(scratch, marks, old.count));
  hot.cells = hot.index.count();

  if (TextWords::Of(hot.schema.dimensions).bits != 0) {
    const CellsView view = hot.index.view();
    const size_t words = size_t{view.count} * view.key_words;
    auto* keys = scratch.Take<int64_t>(words);
    scratch->Copy(keys, view.keys, words * sizeof(int64_t));
    hot.dictionary = CopyLabels(scratch, hot, keys);
    scratch->Copy(view.keys, keys, words * sizeof(int64_t));
    hot.index.Rehash(scratch);
  }
  hot.arena.Shrink(scratch, hot.index.view());
}

}  // namespace headcount::HEADCOUNT_BACKEND
