// A counter's rules for rolling up old windows, and the wide windows that they have made. All work
// on the counter's settings, as a record holds them.
#pragma once

#include "engine/windows.h"
#include "headcount/internal/store.pb.h"

namespace headcount::server {

using RollupRules = google::protobuf::RepeatedPtrField<v1::Rollup>;

// Each takes the place of a rule with the same window. CheckRollups must follow.
absl::Status AddRollups(const RollupRules& rules, v1::Counter& counter);
void StopRollups(v1::Counter& counter);
// Refuses rules that do not nest, or that the retention would keep from ever acting.
absl::Status CheckRollups(const v1::Counter& counter, int64_t now);

// Whether AdvanceRollups would change anything.
bool AreRollupsDue(const v1::Counter& counter, int64_t now);
// Makes the windows wide that are old enough at this time.
void AdvanceRollups(int64_t now, internal::StoredCounter& stored);

// For a counter that a merge creates like this one: its wide windows, as far back as its rules
// reach. The rules are stopped, since what removes data is never inherited.
absl::StatusOr<internal::StoredCounter> InheritWindows(const internal::StoredCounter& source);

Windows WindowsOf(const internal::StoredCounter& stored);
void SetWindows(const Windows& windows, internal::StoredCounter& stored);

}  // namespace headcount::server
