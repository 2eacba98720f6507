// Predicates, in the form in which kernels test cells.
#pragma once

#include "engine/primitives/labels.h"

namespace headcount::HEADCOUNT_BACKEND {

struct Condition {
  struct Term {
    const int64_t* labels;
    uint32_t count;
    uint16_t dimension;
    bool is_text;
    bool exclude;
  };

  const Term* terms;
  uint32_t term_count;
  uint16_t window_word;
  bool has_range;
  Span range;

  // word(w) gives that word of the cell's key.
  template <typename Word>
  HEADCOUNT_DEVICE bool Pass(Word word) const {
    for (const Term* term = terms; term < terms + term_count; ++term) {
      const int64_t label = word(term->dimension);
      const uint32_t at = Bisect(0, term->count, [&](uint32_t i) {
        return CompareLabels(term->labels[i], label, term->is_text) < 0;
      });
      const bool is_named = at < term->count && SameLabel(term->labels[at], label, term->is_text);
      if (is_named == term->exclude) return false;
    }
    if (!has_range) return true;
    const int64_t window = word(window_word);
    return window >= range.start && window < range.end;
  }
};

inline Condition UploadCondition(Scratch& scratch, const Predicate& predicate,
                                 const Schema& schema) {
  std::vector<Condition::Term> terms;
  terms.reserve(predicate.terms.size());
  for (const Predicate::Term& term : predicate.terms) {
    terms.push_back({UploadLabels(scratch, term.labels, term.is_text),
                     static_cast<uint32_t>(term.labels.size()),
                     static_cast<uint16_t>(term.dimension), term.is_text, term.exclude});
  }
  return {scratch.Copy(terms), static_cast<uint32_t>(terms.size()),
          static_cast<uint16_t>(schema.dimensions.size()),
          schema.windowed() && predicate.range != Span(), predicate.range};
}

}  // namespace headcount::HEADCOUNT_BACKEND
