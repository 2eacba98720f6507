// Removes cells, and gives back the memory of their sketches and of labels that no cell uses.
#include "engine/table/state.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

enum Holding : int { kHeldBytes, kHeldDense };

Sums Holdings(Scratch& parent, CellsView view, Picked cells) {
  Scratch scratch = parent.Nested();
  auto* sums = scratch.Take<Sums>(cells.count + 1);
  scratch->ForEach(cells.count, [=] HEADCOUNT_KERNEL(size_t i) {
    const Sketch& sketch = view.cells[cells.rows[i]].sketch;
    sums[i] = {{sketch.bytes(), sketch.dense() ? 1U : 0U}};
  });
  return scratch.Scan(sums, cells.count);
}

// Running queries keep the old dictionary. False if every label is still in use.
bool SweepLabels(Scratch& parent, CellsView view, uint32_t word,
                 std::shared_ptr<Dictionary>& dictionary) {
  Scratch scratch = parent.Nested();
  auto* used = scratch.Filled<uint32_t>(dictionary->size(), 0);
  scratch->ForEach(view.count, [=] HEADCOUNT_KERNEL(size_t i) {
    uint32_t* mark = used + view.KeyOf(i)[word];
    if (Everyone::Load(mark) == 0) Everyone::Store(mark, 1U);
  });
  std::vector<uint32_t> numbers;
  scratch.ReadInto(numbers, used, dictionary->size());
  if (std::count(numbers.begin() + 1, numbers.end(), 0) == 0) return false;

  auto swept = std::make_shared<Dictionary>();
  for (uint32_t old = 0; old < numbers.size(); ++old) {
    if (numbers[old] != 0) numbers[old] = swept->Intern(dictionary->Text(old));
  }
  scratch->Upload(used, numbers.data(), numbers.size() * sizeof(uint32_t));
  scratch->ForEach(view.count, [=] HEADCOUNT_KERNEL(size_t i) {
    view.KeyOf(i)[word] = used[view.KeyOf(i)[word]];
  });
  dictionary = std::move(swept);
  return true;
}

}  // namespace

uint64_t Erase(TableState& state, const Selection& selection) {
  Scratch scratch = state.NewScratch();
  const Picked removed = Select(scratch, state, selection, false);
  if (removed.count == 0) return 0;
  const Sums freed = Holdings(scratch, state.index.view(), removed);
  state.index.Keep(scratch, Select(scratch, state, selection, true));

  // From here on the change has happened, so there is no way to report a failure.
  [&]() noexcept {
    state.arena.Release(freed.of[kHeldBytes]);
    state.dense_cells -= freed.of[kHeldDense];
    bool renumbered = false;
    for (uint32_t d = 0; d < state.dictionaries.size(); ++d) {
      if (state.schema.dimensions[d].type != LabelType::kString) continue;
      renumbered |= SweepLabels(scratch, state.index.view(), d, state.dictionaries[d]);
    }
    if (renumbered) state.index.Rehash(scratch);
    state.arena.Shrink(scratch, state.index.view());
    scratch->Wait();
    state.Account();
  }();
  return removed.count;
}

}  // namespace headcount::HEADCOUNT_BACKEND
