// Generated events, their true counts, and a check of a counter against them.
#pragma once

#include <optional>

#include "client/client.h"
#include "client/workload/workload.h"
#include "engine/engine.h"

namespace headcount {

struct Events {
  Array<int64_t> keys;
  Array<int64_t> groups;         // Empty, or one for each key.
  Array<int32_t> narrow_groups;  // The same in place of `groups`, if they fit.

  // On all cores.
  static std::shared_ptr<const Events> Generate(uint64_t first_row, size_t count,
                                                const Workload& keys,
                                                const std::optional<Workload>& groups);

  bool has_groups() const { return !groups.empty() || !narrow_groups.empty(); }
  int64_t GroupOf(size_t row) const { return groups.empty() ? narrow_groups[row] : groups[row]; }
};

client::Rows RowsOf(const std::shared_ptr<const Events>& events);
// For a counter of int keys, with the int dimension "group" if there are groups.
v1::CreateCounterRequest CounterFor(const std::string& name, bool has_groups);

struct Truth {
  std::optional<int64_t> group;  // Absent for all events together.
  uint64_t events = 0;
  Census census;
};

absl::StatusOr<Truth> TruthOfAll(Engine& engine, const Events& events);
// In order of group. With `wanted`, only of those.
absl::StatusOr<std::vector<Truth>> TruthByGroup(Engine& engine, const Events& events,
                                                const std::vector<int64_t>* wanted = nullptr);

struct Checked {
  Truth truth;
  v1::CountRow row;
};

// Compares all events together and a sample of groups, small and large. An error if a total or an
// exact count differs, or an estimate is off by five standard errors.
absl::StatusOr<std::vector<Checked>> CheckCounter(const client::Client& client,
                                                  const std::string& counter, const Events& events);

}  // namespace headcount
