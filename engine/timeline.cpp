#include "engine/timeline.h"

#include <algorithm>

#include "common/status.h"
#include "engine/sketch/portable.h"

namespace headcount {
namespace {

using Unit = Period::Unit;

int64_t RollingStart(const Stepping& stepping, int64_t end) {
  return Calendar(stepping.rolling->unit, stepping.zone).Before(end, stepping.rolling->count);
}

absl::Status CheckStepping(const Stepping& stepping, std::span<const Windows* const> windows) {
  if (!stepping.every) {
    if (!stepping.rolling && !stepping.cumulative) return absl::OkStatus();
    return Invalid("rolling and cumulative counts need a step: add every, such as 1d");
  }
  if (stepping.rolling && stepping.cumulative) {
    return Invalid("a count is rolling or cumulative, not both");
  }
  for (const auto& [field, period] :
       {std::pair{"every", stepping.every}, std::pair{"rolling", stepping.rolling}}) {
    if (!period) continue;
    const int64_t most = period->unit == Unit::kSecond ? int64_t{1} << 35 : 100'000;
    if (period->count < 1 || period->count > most) {
      return Invalid("{}: the length must be from 1 to {} units", field, most);
    }
    for (const Windows* each : windows) {
      const int64_t window = each->seconds();
      if (window == 0) return Invalid("{}: the counter was created without a window", field);
      if (period->unit == Unit::kSecond && period->count % window != 0) {
        return Invalid("{}: {} would cut a window; use a multiple of the window length, {}", field,
                       FormatSeconds(period->count), FormatSeconds(window));
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Timeline> OfReads(std::span<const Span> reads,
                                 std::span<const Windows* const> windows) {
  Timeline timeline{.reads = {reads.begin(), reads.end()}};
  int64_t start = reads.front().start;
  for (const Span read : reads) {
    for (const Windows* each : windows) HEADCOUNT_TRY(each->CheckRange(read));
    timeline.steps.push_back({std::exchange(start, read.end), read.end});
  }
  return timeline;
}

}  // namespace

int64_t FirstRead(const Stepping& stepping, Span range) {
  if (!stepping.every || !stepping.rolling || !range.has_start() ||
      !CheckStepping(stepping, {}).ok()) {
    return range.start;
  }
  const Calendar calendar(stepping.every->unit, stepping.zone);
  const int64_t count = stepping.every->count;
  int64_t number = calendar.NumberAt(range.start);
  if (!stepping.from_start) number = FloorDivide(number, count) * count;
  return std::min(range.start,
                  RollingStart(stepping, std::min(calendar.StartOf(number + count), range.end)));
}

absl::StatusOr<Timeline> LayOut(const Stepping& stepping, Span range, std::optional<Span> data,
                                std::span<const Windows* const> windows) {
  if (!stepping.reads.empty()) return OfReads(stepping.reads, windows);
  HEADCOUNT_TRY(CheckStepping(stepping, windows));
  if (!stepping.every) return Timeline{{range}, {range}};
  Timeline timeline;
  if (!data && !(range.has_start() && range.has_end())) return timeline;

  const Calendar calendar(stepping.every->unit, stepping.zone);
  const int64_t count = stepping.every->count;
  const int64_t stop = range.has_end() ? range.end : data->end;
  int64_t number = calendar.NumberAt(range.has_start() ? range.start : data->start);
  if (!range.has_start() || !stepping.from_start) number = FloorDivide(number, count) * count;
  if ((calendar.NumberAt(stop - 1) - number) / count >= static_cast<int64_t>(kMaxSteps)) {
    return Invalid("every: the range has more than {} steps; use a longer step or a shorter range",
                   kMaxSteps);
  }
  for (int64_t start = std::max(calendar.StartOf(number), range.start); start < stop;) {
    number += count;
    const Span step{start, std::min(calendar.StartOf(number), range.end)};
    if (step.end == step.start) continue;  // A day that the zone skipped.
    Span read = step;
    if (stepping.rolling) read.start = RollingStart(stepping, step.end);
    if (!timeline.reads.empty()) {
      const int64_t previous = timeline.reads.back().start;
      read.start = stepping.cumulative ? previous : std::max(read.start, previous);
    }
    for (const Windows* each : windows) {
      HEADCOUNT_TRY(each->CheckBoundary(step.start, "every"));
      HEADCOUNT_TRY(each->CheckBoundary(step.end, "every"));
      HEADCOUNT_TRY(each->CheckBoundary(read.start, "rolling"));
    }
    timeline.steps.push_back(step);
    timeline.reads.push_back(read);
    start = step.end;
  }
  return timeline;
}

}  // namespace headcount
