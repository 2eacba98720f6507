// Finds the cells of a selection: through the index if it names few keys, or else by testing all.
#include <optional>

#include "engine/primitives/conditions.h"
#include "engine/table/hot_table.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr size_t kMaxNamedKeys = 4096;

// Every key that could pass: each choice of a label from one term for each dimension, and a window.
struct NamedKeys {
  std::array<uint8_t, kMaxDimensions> terms{};  // Of the condition.
  uint32_t dimensions = 0;
  int64_t first_window = 0;
  int64_t window_seconds = 0;
  uint32_t count = 1;
};

// Nothing unless they are far fewer than the table's cells.
std::optional<NamedKeys> NameKeys(const HotTable& hot, const Predicate& predicate) {
  const size_t most = std::min<size_t>(kMaxNamedKeys, hot.index.count() / 16);
  if (predicate.has_patterns()) return std::nullopt;
  NamedKeys named;
  size_t count = 1;
  for (; named.dimensions < hot.schema.dimensions.size(); ++named.dimensions) {
    const auto term = std::find_if(predicate.terms.begin(), predicate.terms.end(), [&](auto& t) {
      return t.dimension == named.dimensions && !t.exclude && !t.is_range;
    });
    if (term == predicate.terms.end() || count * term->labels.size() > most) return std::nullopt;
    count *= term->labels.size();
    named.terms[named.dimensions] = term - predicate.terms.begin();
  }
  if (const int64_t window = hot.schema.window_seconds; window > 0) {
    named.window_seconds = window;
    named.first_window = FloorDivide(predicate.range.start, window) * window;
    count *= std::max<int64_t>(predicate.range.end - named.first_window + window - 1, 0) / window;
  }
  if (count > most) return std::nullopt;
  named.count = count;
  return named;
}

Picked FindNamed(Scratch& scratch, const HotTable& hot, NamedKeys named, Condition condition) {
  const CellsView view = hot.index.view();
  const DictionaryView dictionary = hot.dictionary->view();
  auto* marks = scratch.Take<uint32_t>(named.count + 1);
  auto* found = scratch.Take<uint32_t>(named.count);
  scratch->ForEach(named.count, [=] HEADCOUNT_KERNEL(size_t i) {
    int64_t key[kMaxKeyWords];
    uint32_t rest = i;
    marks[i] = 0;
    for (uint32_t d = 0; d < named.dimensions; ++d) {
      const Condition::Term& term = condition.terms[named.terms[d]];
      const int64_t label = term.labels[rest % term.count];
      rest /= term.count;
      key[d] = term.is_text ? dictionary.Find(label) : label;
      if (key[d] == 0 && label != 0) return;
    }
    key[named.dimensions] = named.first_window + rest * named.window_seconds;
    found[i] = view.Find(key);
    marks[i] = found[i] != kNoCell && condition.PassKey(key, named.dimensions) ? 1 : 0;
  });
  return Pick(scratch, marks, named.count, {found});
}

}  // namespace

Picked Select(Scratch& scratch, const HotTable& hot, const Predicate& predicate) {
  const CellsView view = hot.index.view();
  if (predicate.takes_all() || view.count == 0) return {view.count, {}};
  const Condition condition = UploadCondition(scratch, predicate, hot.schema);
  if (const auto named = NameKeys(hot, predicate))
    return FindNamed(scratch, hot, *named, condition);
  auto* marks = scratch.Take<uint32_t>(view.count + 1);
  const uint32_t dimensions = hot.schema.dimensions.size();
  scratch->ForEach(view.count, [=] HEADCOUNT_KERNEL(size_t i) {
    marks[i] = condition.PassKey(view.KeyOf(i), dimensions) ? 1 : 0;
  });
  return Pick(scratch, marks, view.count);
}

}  // namespace headcount::HEADCOUNT_BACKEND
