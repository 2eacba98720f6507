#include "server/http/points.h"

#include "common/limits.h"
#include "common/status.h"
#include "engine/timeline.h"

namespace headcount::server {
namespace {

// A subquery sends no range, and the step of the query around it.
bool IsOverTime(const remote::Hints& hints) {
  constexpr std::string_view kOthers[] = {
      "changes",        "delta",  "deriv",    "double_exponential_smoothing",
      "holt_winters",   "idelta", "increase", "irate",
      "predict_linear", "rate",   "resets"};
  return hints.range() > 0 || hints.function().ends_with("_over_time") ||
         std::ranges::contains(kOthers, hints.function());
}

}  // namespace

absl::StatusOr<std::vector<Point>> PointsOf(const remote::Query& query, int64_t look_back) {
  constexpr int64_t kMinute = 60'000;
  constexpr int64_t kMargin = int64_t{600} * 365 * 86'400;
  const remote::Hints& hints = query.hints();
  const auto bounded = [](int64_t time) {
    // Far enough in that the windows around it, and any `over` before them, are real times.
    return std::clamp(time, (kEarliestTime + 2 * kMargin) * 1000, (kLatestTime - kMargin) * 1000);
  };
  const bool has_span = hints.start() != 0 || hints.end() != 0;
  const int64_t start = bounded(has_span ? hints.start() : query.start());
  const int64_t end = bounded(has_span ? hints.end() : query.end());
  if (start > end) return std::vector<Point>();
  if (WantsOnlyLabels(query)) return std::vector<Point>{{start, start}, {end, end}};

  const bool has_step = hints.step() > 0 && !IsOverTime(hints);
  const int64_t step = has_step ? bounded(hints.step()) : kMinute;
  if ((end - start) / step >= static_cast<int64_t>(kMaxSteps) - 2) {
    return Invalid("the range has more than {} points; use a longer step or a shorter range",
                   kMaxSteps);
  }
  std::vector<Point> points;
  for (int64_t stamp = has_step ? start : (FloorDivide(start - 1, step) + 1) * step; stamp <= end;
       stamp += step) {
    points.push_back({stamp, stamp + (has_step ? look_back % step : 0)});
  }
  if (!has_step && (points.empty() || points.back().stamp < end)) points.push_back({end, end});
  return points;
}

}  // namespace headcount::server
