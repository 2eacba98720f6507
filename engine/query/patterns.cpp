#include "engine/query/patterns.h"

#include "engine/cpu/thread_pool.h"
#include "engine/query/groups.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr size_t kLabelsPerTask = 8192;

void AddMatches(Scratch& scratch, const Groups& groups, const Pattern& pattern, LabelType type,
                Charge& charge, std::vector<Label>& matches) {
  auto* keys = scratch.Take<int64_t>(groups.count);
  scratch->Copy(keys, groups.table.keys, groups.count * sizeof(int64_t));
  TextList text;
  if (type == LabelType::kString) ListLabels(scratch, {keys, 1, groups.count}, text);
  std::vector<int64_t> words;
  scratch.ReadInto(words, keys, groups.count);

  std::vector<uint8_t> is_match(words.size());
  on_cpu::RunTasks(words.size() / kLabelsPerTask + 1, [&](size_t task) {
    const Pattern own = task == 0 ? pattern : Pattern(pattern.text());
    const size_t end = std::min((task + 1) * kLabelsPerTask, words.size());
    for (size_t i = task * kLabelsPerTask; i < end; ++i) {
      is_match[i] = own.Matches(ListedLabel(type, words[i], text)) ? 1 : 0;
    }
  });
  const auto count = static_cast<size_t>(std::count(is_match.begin(), is_match.end(), 1));
  charge.Add(scratch.budget(),
             static_cast<int64_t>(count * (sizeof(Label) + text.bytes.size() / words.size())));
  for (size_t i = 0; i < words.size(); ++i) {
    if (is_match[i] != 0) matches.push_back(Owned(ListedLabel(type, words[i], text)));
  }
}

// Ascending.
std::vector<Label> MatchesOf(Scratch& parent, const Predicate::Term& term, const Pattern& pattern,
                             const Entries& entries, Charge& charge) {
  Scratch scratch = parent.Nested();
  ScanSource source = *entries.front()->source;
  source.view.by[0] = std::min<uint32_t>(term.dimension, kMaxDimensions);
  const SourceView* view = scratch.Copy(std::span(&source.view, 1));
  std::vector<ScanEntry> whole;  // With no cell left out.
  whole.reserve(entries.size());
  Entries chosen;
  for (const ScanEntry* given : entries) {
    ScanEntry& entry = whole.emplace_back(*given);
    entry.source = &source;
    entry.part.source = view;
    entry.part.is_selected = true;
    entry.part.first_tombstone = entry.part.end_tombstone = 0;
    entry.part.watched = BitOf(term.dimension, entry.part);
    chosen.push_back(&entry);
  }

  std::vector<Label> matches;
  const KeyLayout layout{.labels = 1, .text = {term.is_text ? 1U : 0U}};
  ForEachRange(scratch, chosen, layout, {}, false, [&](Scratch& own, const Groups& groups) {
    AddMatches(own, groups, pattern, term.is_text ? LabelType::kString : LabelType::kInt, charge,
               matches);
    return true;
  });
  return matches;
}

}  // namespace

Predicate ListMatches(Scratch& scratch, Predicate predicate, const Entries& entries) {
  Charge charge;
  for (Predicate::Term& term : predicate.terms) {
    const std::optional<Pattern> pattern = std::exchange(term.pattern, std::nullopt);
    if (!pattern) continue;
    term.is_range = false;
    term.labels.clear();
    if (!entries.empty()) term.labels = MatchesOf(scratch, term, *pattern, entries, charge);
  }
  return predicate;
}

}  // namespace headcount::HEADCOUNT_BACKEND
