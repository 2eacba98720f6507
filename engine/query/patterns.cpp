#include "engine/query/patterns.h"

#include "engine/cpu/thread_pool.h"
#include "engine/query/groups.h"
#include "engine/table/table.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr size_t kLabelsPerTask = 8192;

// One range of a dimension's labels, on the host.
struct LabelRange {
  LabelRange(Scratch& scratch, const Groups& groups)
      : type(groups.table.layout.text[0] ? LabelType::kString : LabelType::kInt) {
    auto* keys = scratch.Take<int64_t>(groups.count);
    scratch->Copy(keys, groups.table.keys, groups.count * sizeof(int64_t));
    if (type == LabelType::kString) ListLabels(scratch, {keys, 1, groups.count}, text);
    scratch.ReadInto(words, keys, groups.count);
  }

  LabelView operator[](size_t i) const { return ListedLabel(type, words[i], text); }

  LabelType type;
  TextList text;
  std::vector<int64_t> words;
};

// Appends 1 for each label that matches, and 0 for each other.
void Try(const Pattern& pattern, const LabelRange& labels, std::vector<uint8_t>& verdicts) {
  const size_t first = verdicts.size();
  const size_t count = labels.words.size();
  verdicts.resize(first + count);
  on_cpu::RunTasks(count / kLabelsPerTask + 1, [&](size_t task) {
    const Pattern own = task == 0 ? pattern : pattern.Clone();
    for (size_t i = task * kLabelsPerTask; i < std::min((task + 1) * kLabelsPerTask, count); ++i) {
      verdicts[first + i] = own.Matches(labels[i]) ? 1 : 0;
    }
  });
}

// Goes through the labels that the entries have in the term's dimension and within the bounds.
void ForEachLabelRange(Scratch& parent, const Predicate::Term& term, const Predicate& bounds,
                       const Entries& entries, GroupsVisitor visit) {
  Scratch scratch = parent.Nested();
  ScanSource source = *entries.front()->source;
  source.view.by[0] = std::min<uint32_t>(term.dimension, kMaxDimensions);
  source.view.selection = UploadCondition(scratch, bounds, source.table->schema());
  const SourceView* view = scratch.Copy(std::span(&source.view, 1));
  std::vector<ScanEntry> whole;  // With no other condition.
  whole.reserve(entries.size());
  Entries chosen;
  for (const ScanEntry* given : entries) {
    ScanEntry& entry = whole.emplace_back(*given);
    entry.source = &source;
    entry.part.source = view;
    entry.part.is_selected = bounds.takes_all();
    entry.part.first_tombstone = entry.part.end_tombstone = 0;
    entry.part.watched = BitOf(term.dimension, entry.part);
    chosen.push_back(&entry);
  }
  ForEachRange(scratch, chosen, {.labels = 1, .text = {term.is_text ? 1U : 0U}}, {}, false, visit);
}

// Lists the labels that match or, if those are most, the others.
void FillTerm(Scratch& scratch, const Pattern& pattern, const Predicate& bounds,
              const Entries& entries, Predicate::Term& term, Charge& charge) {
  std::vector<uint8_t> verdicts;
  std::optional<LabelRange> last;
  ForEachLabelRange(scratch, term, bounds, entries, [&](Scratch& own, const Groups& groups) {
    Try(pattern, last.emplace(own, groups), verdicts);
    return true;
  });
  const auto matches = static_cast<size_t>(std::count(verdicts.begin(), verdicts.end(), 1));
  const bool lists_others = 2 * matches > verdicts.size();
  const size_t count = lists_others ? verdicts.size() - matches : matches;
  term.exclude ^= lists_others;
  if (count == 0 || !last) return;

  charge.Add(
      scratch.budget(),
      static_cast<int64_t>(count * (sizeof(Label) + last->text.bytes.size() / last->words.size())));
  term.labels.reserve(count);
  const auto list = [&](const LabelRange& labels, size_t first) {
    for (size_t i = 0; i < labels.words.size(); ++i) {
      if ((verdicts[first + i] == 0) == lists_others) term.labels.push_back(Owned(labels[i]));
    }
    return term.labels.size() < count;
  };
  if (last->words.size() == verdicts.size()) return void(list(*last, 0));
  ForEachLabelRange(scratch, term, bounds, entries, [&](Scratch& own, const Groups& groups) {
    return list(LabelRange(own, groups), groups.first);
  });
}

}  // namespace

Predicate ListMatches(Scratch& scratch, Predicate predicate, const Entries& entries) {
  Charge charge;
  for (size_t t = 0; t < predicate.terms.size(); ++t) {
    Predicate::Term& term = predicate.terms[t];
    const std::optional<Pattern> pattern = std::exchange(term.pattern, std::nullopt);
    if (!pattern) continue;
    // Labels outside the pattern's range need not be tried, if that range stays a condition.
    Predicate bounds({}, {});
    if (!term.exclude && term.labels.front() != Label()) bounds.terms.push_back(term);
    term.is_range = false;
    term.labels.clear();
    if (!entries.empty()) FillTerm(scratch, *pattern, bounds, entries, term, charge);
    predicate.terms.insert(predicate.terms.end(), bounds.terms.begin(), bounds.terms.end());
  }
  return predicate;
}

}  // namespace headcount::HEADCOUNT_BACKEND
