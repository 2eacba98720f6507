// Which cells a query or a delete means, and what that says about a block of them.
#pragma once

#include <vector>

#include "engine/pattern.h"
#include "engine/timeline.h"

namespace headcount {

// The label as the dimension's own type, or null.
absl::StatusOr<Label> Conform(const Label& label, const Dimension& dimension);

// Both ends are included, and a null one is open. The null label is never between.
struct Between {
  Label low;
  Label high;
};

// Names labels in one of three ways.
struct Filter {
  std::string dimension;
  std::vector<Label> labels;
  bool exclude = false;
  std::optional<std::string> pattern;
  std::optional<Between> between;
  bool pattern_sees_null = false;  // As the empty text, which is how Prometheus matches.
};

struct Selection {
  std::vector<Filter> where;
  Span range;

  absl::Status Check(const Schema& schema) const;
};

// The least and the greatest of each label and of the windows' starts, among some cells.
struct Box {
  std::vector<Label> least;
  std::vector<Label> most;
  int64_t first_window = 0;
  int64_t last_window = 0;

  // The cells have the null label in the dimensions that they lack.
  const Label& End(uint32_t dimension, bool is_high) const;
  void Include(const Box& other);
};

enum class Match : uint8_t { kNone, kSome, kAll };

// A selection that has passed Check, in terms of one schema.
struct Predicate {
  struct Term {
    uint32_t dimension;
    bool is_text;
    bool exclude;
    // Conformed, distinct and ascending. Of a range, its low end and perhaps its high one.
    std::vector<Label> labels;
    bool is_range = false;
    // If given, it names only those in the range that match. Kernels cannot tell which.
    std::optional<Pattern> pattern;

    // Which of the labels from `least` to `most` it names.
    Match Names(const Label& least, const Label& most) const;
  };

  Predicate(const Selection& selection, const Schema& schema);

  bool takes_all() const { return terms.empty() && range == Span(); }
  bool has_patterns() const;
  // kSome unless the bounds prove otherwise.
  Match Test(const Box& box) const;

  std::vector<Term> terms;
  Span range;
};

}  // namespace headcount
