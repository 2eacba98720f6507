// Predicates, in the form in which kernels test cells.
#pragma once

#include "engine/primitives/dictionary.h"

namespace headcount::HEADCOUNT_BACKEND {

struct Condition {
  struct Term {
    const int64_t* labels;
    uint32_t count;
    uint16_t dimension;
    bool is_text;
    bool exclude;
    bool is_range;
    DictionaryView set;  // Of a long list of strings, which is slow to bisect.

    HEADCOUNT_DEVICE bool Names(int64_t label) const {
      return set.slots != nullptr && label != 0 ? set.Find(label) != 0 : NamesAny(label, label);
    }

    // Whether it names any label from `low` to `high`.
    HEADCOUNT_DEVICE bool NamesAny(int64_t low, int64_t high) const {
      if (is_range) {
        return CompareLabels(high, labels[0], is_text) >= 0 &&
               (count == 1 || CompareLabels(low, labels[1], is_text) <= 0);
      }
      const uint32_t at =
          Bisect(0, count, [&](uint32_t i) { return CompareLabels(labels[i], low, is_text) < 0; });
      return at < count && CompareLabels(labels[at], high, is_text) <= 0;
    }
  };

  const Term* terms;
  uint32_t term_count;
  bool has_range;
  Span range;

  // label(dimension, is_text) and window() give the cell's key.
  template <typename LabelOf, typename WindowOf>
  HEADCOUNT_DEVICE bool Pass(LabelOf label, WindowOf window) const {
    for (const Term* term = terms; term < terms + term_count; ++term) {
      if (term->Names(label(term->dimension, term->is_text)) == term->exclude) return false;
    }
    if (!has_range) return true;
    const int64_t start = window();
    return start >= range.start && start < range.end;
  }

  // For a hot table's key, with so many labels.
  HEADCOUNT_DEVICE bool PassKey(const int64_t* key, uint32_t dimensions) const {
    return Pass(
        [&](uint32_t d, bool is_text) { return d < dimensions ? key[d] : NullWord(is_text); },
        [&] { return key[dimensions]; });
  }
};

// Every cell passes a term that still has a pattern.
inline Condition UploadCondition(Scratch& scratch, const Predicate& predicate,
                                 const Schema& schema) {
  constexpr uint32_t kLongList = 32;
  std::vector<Condition::Term> terms;
  terms.reserve(predicate.terms.size());
  for (const Predicate::Term& term : predicate.terms) {
    if (term.pattern) continue;
    const Labels labels{UploadLabels(scratch, term.labels, term.is_text),
                        static_cast<uint32_t>(term.labels.size())};
    terms.push_back(
        {labels.words, labels.count, static_cast<uint16_t>(term.dimension), term.is_text,
         term.exclude, term.is_range,
         term.is_text && labels.count >= kLongList ? LabelSet(scratch, labels) : DictionaryView()});
  }
  return {scratch.Copy(terms), static_cast<uint32_t>(terms.size()),
          schema.windowed() && predicate.range != Span(), predicate.range};
}

}  // namespace headcount::HEADCOUNT_BACKEND
