// Finds the cells of a selection: through the index if it names few keys, or else by testing all.
#include <optional>

#include "engine/table/state.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr size_t kMaxNamedKeys = 4096;

// A filter in terms of key words.
struct WordFilter {
  uint32_t word;
  bool exclude;
  std::vector<int64_t> values;  // Ascending.
};

WordFilter Translate(const TableState& state, const Filter& filter) {
  const uint32_t d = *state.schema.Find(filter.dimension);
  const Dimension& dimension = state.schema.dimensions[d];
  WordFilter result{d, filter.exclude, {}};
  for (const Label& given : filter.labels) {
    const Label label = *Conform(given, dimension);
    if (label.index() == 0) {
      result.values.push_back(dimension.type == LabelType::kInt ? kNullInt : 0);
    } else if (dimension.type == LabelType::kInt) {
      result.values.push_back(std::get<int64_t>(label));
    } else if (const auto number = state.dictionaries[d]->Find(std::get<std::string>(label))) {
      result.values.push_back(*number);
    }
  }
  std::sort(result.values.begin(), result.values.end());
  result.values.erase(std::unique(result.values.begin(), result.values.end()), result.values.end());
  return result;
}

// Every key that could pass, one after another, if they are far fewer than the table's cells.
std::optional<std::vector<int64_t>> NameKeys(const TableState& state,
                                             const std::vector<WordFilter>& filters, Span range) {
  const size_t most = std::min<size_t>(kMaxNamedKeys, state.index.count() / 16);
  const uint32_t width = state.schema.key_words();
  std::vector<std::optional<std::vector<int64_t>>> choices(width);
  for (const WordFilter& filter : filters) {
    if (!filter.exclude) choices[filter.word] = filter.values;
  }
  const int64_t window = state.schema.window_seconds;
  if (window > 0 && (range.end - range.start) / window <= static_cast<int64_t>(most)) {
    choices.back().emplace();
    for (int64_t start = FloorDivide(range.start, window) * window; start < range.end;
         start += window) {
      choices.back()->push_back(start);
    }
  }
  size_t count = 1;
  for (const auto& values : choices) {
    if (!values || count * values->size() > most) return std::nullopt;
    count *= values->size();
  }
  if (width == 0) return std::nullopt;
  std::vector<int64_t> keys;
  for (size_t k = 0; k < count; ++k) {
    size_t rest = k;
    for (const auto& values : choices) {
      keys.push_back((*values)[rest % values->size()]);
      rest /= values->size();
    }
  }
  return keys;
}

// For each filter: its word, whether it excludes, the number of values, and the values.
struct Tests {
  const int64_t* program;
  uint32_t length;
  int32_t window_word;  // -1 if there is none.
  Span range;

  HEADCOUNT_DEVICE bool Pass(const int64_t* key) const {
    if (window_word >= 0 && (key[window_word] < range.start || key[window_word] >= range.end)) {
      return false;
    }
    for (const int64_t* test = program; test < program + length; test += 3 + test[2]) {
      const int64_t value = key[test[0]];
      const auto count = static_cast<uint32_t>(test[2]);
      const uint32_t at = Bisect(0, count, [&](uint32_t i) { return test[3 + i] < value; });
      if ((at < count && test[3 + at] == value) == (test[1] != 0)) return false;
    }
    return true;
  }
};

}  // namespace

Picked Select(Scratch& scratch, const TableState& state, const Selection& selection, bool invert) {
  const CellsView view = state.index.view();
  if (selection.where.empty() && selection.range == Span()) return {invert ? 0 : view.count, {}};

  std::vector<WordFilter> filters;
  std::vector<int64_t> program;
  for (const Filter& given : selection.where) {
    const WordFilter& filter = filters.emplace_back(Translate(state, given));
    program.insert(program.end(), {filter.word, filter.exclude ? 1 : 0, std::ssize(filter.values)});
    program.insert(program.end(), filter.values.begin(), filter.values.end());
  }
  const auto length = static_cast<uint32_t>(program.size());
  const auto named = invert ? std::nullopt : NameKeys(state, filters, selection.range);
  if (named) program.insert(program.end(), named->begin(), named->end());
  const Tests tests{scratch.Copy(program), length,
                    state.schema.windowed() ? static_cast<int32_t>(view.key_words) - 1 : -1,
                    selection.range};

  const uint32_t count = named ? named->size() / view.key_words : view.count;
  auto* marks = scratch.Take<uint32_t>(count + 1);
  if (!named) {
    scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
      marks[i] = tests.Pass(view.KeyOf(i)) != invert ? 1 : 0;
    });
    return Pick(scratch, marks, count);
  }
  auto* found = scratch.Take<uint32_t>(count);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    const int64_t* key = tests.program + length + i * view.key_words;
    found[i] = view.Find(key);
    marks[i] = found[i] != kNoCell && tests.Pass(key) ? 1 : 0;
  });
  return Pick(scratch, marks, count, {found});
}

}  // namespace headcount::HEADCOUNT_BACKEND
