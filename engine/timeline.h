// The steps of a time series, and the windows that each reads.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/windows.h"

namespace headcount {

inline constexpr size_t kMaxSteps = size_t{1} << 20;

struct Stepping {
  std::optional<Period> every;
  absl::TimeZone zone = absl::UTCTimeZone();
  std::optional<Period> rolling;
  bool cumulative = false;
  // Count steps from the range's start rather than from the epoch or the calendar.
  bool from_start = true;
  // If given, they are what the steps read, and `every` need only be set. The range must cover
  // them. Their starts never fall, and their ends rise.
  std::vector<Span> reads;
};

struct Timeline {
  std::vector<Span> steps;
  std::vector<Span> reads;  // One per step. Both ends ascend.
};

// The earliest time that any step of `range` reads.
int64_t FirstRead(const Stepping& stepping, Span range);

// Steps over `range`, whose open ends are taken from `data`: the windows found, if any. `windows`
// must not be cut. Without `every` the range is the only step.
absl::StatusOr<Timeline> LayOut(const Stepping& stepping, Span range, std::optional<Span> data,
                                std::span<const Windows* const> windows);

}  // namespace headcount
