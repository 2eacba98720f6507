// Which cells a query or a delete means, and what that says about a block of them.
#pragma once

#include <vector>

#include "engine/label.h"
#include "engine/timeline.h"

namespace headcount {

// The label as the dimension's own type, or null.
absl::StatusOr<Label> Conform(const Label& label, const Dimension& dimension);

struct Filter {
  std::string dimension;
  std::vector<Label> labels;
  bool exclude = false;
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

  void Include(const Box& other);
};

enum class Match : uint8_t { kNone, kSome, kAll };

// A selection that has passed Check, in terms of one schema.
struct Predicate {
  struct Term {
    uint32_t dimension;
    bool is_text;
    bool exclude;
    std::vector<Label> labels;  // Conformed, distinct and ascending.
  };

  Predicate(const Selection& selection, const Schema& schema);

  bool takes_all() const { return terms.empty() && range == Span(); }
  // kSome unless the bounds prove otherwise.
  Match Test(const Box& box) const;

  std::vector<Term> terms;
  Span range;
};

}  // namespace headcount
