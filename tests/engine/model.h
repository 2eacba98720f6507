// Answers queries by going through every event.
#pragma once

#include "tests/engine/events.h"

namespace headcount {

// On the labels of RandomVisits: a list, a pattern or a range.
Filter RandomFilter(Random& random, bool may_name_campaign = true);
bool Passes(const Event& event, const std::vector<Filter>& filters);

// The events of a table whose schema is Visits(precision).
struct ModelTable {
  int precision;
  std::vector<Event> events;
};

// Some events of some tables.
struct Crowd {
  std::vector<int64_t> keys;  // Ascending, each once.
  Totals totals;
  int precision = kMaxPrecision;  // The least of the tables that gave a key.

  Estimate Count() const;
};

using Group = std::vector<Label>;

struct ModelRow {
  Span step;
  Group group;
  Estimate count;
  Crowd crowd;
  // If cumulative: before the step, and in it.
  Crowd earlier;
  Crowd own;
};

class Model {
 public:
  Model(std::span<const ModelTable* const> tables, const Selection& selection,
        std::span<const std::string> by, const Stepping& stepping);

  const std::vector<Span>& steps() const { return steps_; }
  std::vector<Group> Groups() const;
  // The selected events, with their group as their labels.
  std::vector<Event> Events() const;
  Crowd CrowdOf(const Group& group, Span span) const;
  std::vector<ModelRow> Count(const CountQuery& query) const;

 private:
  struct Entry {
    const Event* event;
    int precision;
  };

  // Equal for the hours of one step.
  int64_t StepNumber(int64_t time) const;
  Span StepAround(int64_t time) const;
  Span Read(Span step) const;

  Span range_;
  Stepping stepping_;
  std::map<Group, std::vector<Entry>> groups_;
  std::vector<Span> steps_;
};

}  // namespace headcount
