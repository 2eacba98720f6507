#include "server/catalog/rollups.h"

#include "common/limits.h"
#include "common/status.h"
#include "server/limits.h"

namespace headcount::server {
namespace {

constexpr int kMaxRollups = 8;
constexpr int64_t kLongestWindow = 3660 * kDay;
// Enough wide windows to meet each change of the clocks, and each length of a month.
constexpr int kBoundariesToCheck = 800;

// The most, changes of the clocks aside.
int64_t SecondsOf(Period period) {
  constexpr int64_t kUnits[] = {1, kDay, 7 * kDay, 31 * kDay, 366 * kDay};
  return period.count * kUnits[static_cast<int>(period.unit)];
}

// AddRollups has checked it.
Period PeriodOf(const v1::Rollup& rule) {
  return ParsePeriod(rule.window()).value_or(Period{.count = 1});
}

absl::Status CheckNests(Period narrow, const std::string& narrow_name, const v1::Rollup& rule,
                        absl::TimeZone zone, int64_t now) {
  const Period wide = PeriodOf(rule);
  if (SecondsOf(wide) <= SecondsOf(narrow)) {
    return Invalid("rollup: {} is no wider than {}", rule.window(), narrow_name);
  }
  int64_t time = now - 366 * kDay;
  for (int i = 0; i < kBoundariesToCheck && time < kLatestTime; ++i) {
    time = Calendar(wide.unit, zone).Around(time, wide.count).end;
    if (Calendar(narrow.unit, zone).Around(time, narrow.count).start == time) continue;
    return Invalid("rollup: windows of {} are not made of whole windows of {}; one starts at {}",
                   rule.window(), narrow_name,
                   absl::FormatTime("%Y-%m-%d %H:%M %Ez", absl::FromUnixSeconds(time), zone));
  }
  return absl::OkStatus();
}

// The time up to which the rule wants windows wide.
int64_t DueUntil(const v1::Rollup& rule, absl::TimeZone zone, int64_t now) {
  if (rule.after_seconds() == 0) return 0;
  const Period period = PeriodOf(rule);
  return Calendar(period.unit, zone).Around(now - rule.after_seconds(), period.count).start;
}

}  // namespace

absl::Status AddRollups(const RollupRules& rules, v1::Counter& counter) {
  RollupRules& all = *counter.mutable_rollups();
  for (auto rule = rules.begin(); rule != rules.end(); ++rule) {
    const absl::StatusOr<Period> period = ParsePeriod(rule->window());
    if (!period.ok()) return Invalid("rollup: {}", Message(period.status()));
    if (SecondsOf(*period) > kLongestWindow) return Invalid("rollup: a window is at most 10y");
    if (rule->after_seconds() <= 0 || rule->after_seconds() > kMaxRetainSeconds) {
      return Invalid("rollup: the age must be from 1s to {}", FormatSeconds(kMaxRetainSeconds));
    }
    const auto is_same = [&](const v1::Rollup& other) {
      return PeriodOf(other).unit == period->unit && PeriodOf(other).count == period->count;
    };
    if (std::any_of(rules.begin(), rule, is_same)) {
      return Invalid("rollup: {} is given twice", rule->window());
    }
    const auto same = std::find_if(all.begin(), all.end(), is_same);
    v1::Rollup& to = same != all.end() ? *same : *all.Add();
    to.set_window(rule->window());
    to.set_after_seconds(rule->after_seconds());
    if (all.size() > kMaxRollups) return Invalid("rollup: at most {} rules", kMaxRollups);
  }
  std::stable_sort(all.begin(), all.end(), [](const v1::Rollup& a, const v1::Rollup& b) {
    return SecondsOf(PeriodOf(a)) < SecondsOf(PeriodOf(b));
  });
  return absl::OkStatus();
}

void StopRollups(v1::Counter& counter) {
  for (v1::Rollup& rule : *counter.mutable_rollups()) rule.set_after_seconds(0);
}

absl::Status CheckRollups(const v1::Counter& counter, int64_t now) {
  HEADCOUNT_ASSIGN(const absl::TimeZone zone, LoadZone(counter.rollup_time_zone()));
  if (counter.rollups().empty()) {
    return counter.rollup_time_zone().empty() ? absl::OkStatus()
                                              : Invalid("rollup_time_zone: it needs a rollup");
  }
  Period narrow{.count = counter.schema().window_seconds()};
  if (narrow.count == 0) return Invalid("rollup: it needs a window");
  std::string name = FormatSeconds(narrow.count);
  int64_t age = 0;
  for (const v1::Rollup& rule : counter.rollups()) {
    HEADCOUNT_TRY(CheckNests(narrow, name, rule, zone, now));
    narrow = PeriodOf(rule);
    name = rule.window();
    if (rule.after_seconds() == 0) continue;
    if (std::exchange(age, rule.after_seconds()) >= rule.after_seconds()) {
      return Invalid("rollup: {} must come after a greater age than the narrower windows do", name);
    }
    if (const int64_t retain = counter.retain_seconds();
        retain != 0 && age + SecondsOf(narrow) > retain) {
      return Invalid(
          "rollup: '{} after {}' would never be reached within a retention of {}; it needs at "
          "least {}, or else --rollup none",
          name, FormatSeconds(age), FormatSeconds(retain), FormatSeconds(age + SecondsOf(narrow)));
    }
  }
  return absl::OkStatus();
}

bool AreRollupsDue(const v1::Counter& counter, int64_t now) {
  if (counter.rollups().empty()) return false;
  const absl::StatusOr<absl::TimeZone> zone = LoadZone(counter.rollup_time_zone());
  return zone.ok() && std::ranges::any_of(counter.rollups(), [&](const v1::Rollup& rule) {
           return DueUntil(rule, *zone, now) > rule.until().seconds();
         });
}

void AdvanceRollups(int64_t now, internal::StoredCounter& stored) {
  if (!AreRollupsDue(stored.counter(), now)) return;
  const absl::TimeZone zone = *LoadZone(stored.counter().rollup_time_zone());
  Windows windows = WindowsOf(stored);
  for (v1::Rollup& rule : *stored.mutable_counter()->mutable_rollups()) {
    const int64_t until = DueUntil(rule, zone, now);
    if (until <= rule.until().seconds()) continue;
    // A wide window must not start behind the watermark, or what it still holds would be hidden.
    windows.Widen(PeriodOf(rule), zone,
                  {std::max(rule.until().seconds(), stored.expired_before()), until});
    rule.mutable_until()->set_seconds(until);
  }
  SetWindows(windows, stored);
}

absl::StatusOr<internal::StoredCounter> InheritWindows(const internal::StoredCounter& source) {
  HEADCOUNT_ASSIGN(const absl::TimeZone zone, LoadZone(source.counter().rollup_time_zone()));
  internal::StoredCounter heir = source;
  StopRollups(*heir.mutable_counter());
  Windows windows = WindowsOf(source);
  for (const v1::Rollup& rule : source.counter().rollups()) {
    windows.Widen(PeriodOf(rule), zone, {0, rule.until().seconds()});
  }
  SetWindows(windows, heir);
  return heir;
}

Windows WindowsOf(const internal::StoredCounter& stored) {
  std::vector<WindowRun> runs;
  for (const internal::StoredWindows& run : stored.windows()) {
    runs.push_back({run.start(), std::max<int64_t>(run.length(), 1)});
  }
  return Windows(stored.counter().schema().window_seconds(), std::move(runs),
                 stored.counter().rollup_time_zone());
}

void SetWindows(const Windows& windows, internal::StoredCounter& stored) {
  stored.clear_windows();
  for (const WindowRun& run : windows.runs()) {
    internal::StoredWindows& to = *stored.add_windows();
    to.set_start(run.start);
    to.set_length(run.length);
  }
}

}  // namespace headcount::server
