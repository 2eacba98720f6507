#include "engine/windows.h"

#include <algorithm>

#include "common/status.h"

namespace headcount {

absl::Status CheckBoundary(int64_t time, int64_t window_seconds, std::string_view what) {
  if (window_seconds == 0) {
    return Invalid("{}: the counter was created without a window, so it keeps no times", what);
  }
  const int64_t before = FloorDivide(time, window_seconds) * window_seconds;
  if (before == time) return absl::OkStatus();
  return Invalid("{}: {} would cut a window of length {}; the nearest boundaries are {} and {}",
                 what, FormatTime(time), FormatSeconds(window_seconds), FormatTime(before),
                 FormatTime(before + window_seconds));
}

Windows Windows::Of(int64_t seconds, std::span<const Span> spans) {
  Windows windows(seconds);
  for (const Span& span : spans) windows.Append(span.start, span.end - span.start);
  if (!spans.empty()) windows.Append(spans.back().end, seconds);
  return windows;
}

void Windows::Append(int64_t start, int64_t length) {
  if (length != (runs_.empty() ? seconds_ : runs_.back().length)) runs_.push_back({start, length});
}

int64_t Windows::EndOfRun(int64_t time) const {
  const auto next = std::ranges::upper_bound(runs_, time, {}, &WindowRun::start);
  return next == runs_.end() ? Span().end : next->start;
}

Span Windows::Around(int64_t time) const {
  const auto next = std::ranges::upper_bound(runs_, time, {}, &WindowRun::start);
  const WindowRun run = next == runs_.begin() ? WindowRun{0, seconds_} : next[-1];
  const int64_t start = run.start + FloorDivide(time - run.start, run.length) * run.length;
  return {start, start + run.length};
}

uint64_t Windows::CountStarts(int64_t first, int64_t last) const {
  uint64_t count = 1;
  for (int64_t end = 0; first < last; first = end) {
    end = std::min(EndOfRun(first), last);
    const Span window = Around(first);
    count += (end - first) / (window.end - window.start);
  }
  return count;
}

absl::Status Windows::CheckBoundary(int64_t time, std::string_view what) const {
  const Span window = runs_.empty() ? Span{0, seconds_} : Around(time);
  if (window.start == time || window.end - window.start == seconds_) {
    return headcount::CheckBoundary(time, seconds_, what);
  }
  return Invalid(
      "{}: {} would cut a window of length {}; the nearest boundaries are {} and {}. Windows are "
      "rolled up{} until {}",
      what, FormatTime(time), FormatSeconds(window.end - window.start), FormatTime(window.start),
      FormatTime(window.end), zone_.empty() ? "" : " in the zone " + zone_, FormatTime(wide().end));
}

absl::Status Windows::CheckRange(Span range) const {
  if (range.has_start()) HEADCOUNT_TRY(CheckBoundary(range.start, "start"));
  return range.has_end() ? CheckBoundary(range.end, "end") : absl::OkStatus();
}

absl::Status Windows::CheckNestsIn(const Windows& target, Span time) const {
  const int64_t last = std::min(target.Around(time.end - 1).end, wide().end);
  for (int64_t at = target.Around(std::max(time.start, wide().start)).start; at <= last;
       at = target.Around(at).end) {
    HEADCOUNT_TRY(CheckBoundary(at, "the target's windows"));
  }
  return absl::OkStatus();
}

void Windows::Widen(Period period, absl::TimeZone zone, Span time) {
  const Calendar calendar(period.unit, zone);
  int64_t at = Around(time.start).start;
  Windows next(seconds_, {}, zone_);
  for (const WindowRun& run : runs_) {
    if (run.start < at) next.Append(run.start, run.length);
  }
  while (at < time.end) {
    const int64_t own = Around(at).end - at;
    const Span joint = calendar.Around(at, period.count);
    int64_t end = std::max(at + own, Around(std::min(joint.end, time.end)).start);
    next.Append(at, end - at);
    // With a fixed length, the rest of the run goes the same way.
    if (const int64_t length = std::max(own, period.count);
        period.unit == Period::Unit::kSecond && end - at == length && length % own == 0) {
      end += std::max<int64_t>(std::min(EndOfRun(at), time.end) - end, 0) / length * length;
    }
    at = end;
  }
  next.Append(at, Around(at).end - at);
  for (const WindowRun& run : runs_) {
    if (run.start > at) next.Append(run.start, run.length);
  }
  *this = std::move(next);
}

void Windows::ForgetBefore(int64_t start) {
  Windows next(seconds_, {}, zone_);
  next.Append(start, Around(start).end - start);
  for (const WindowRun& run : runs_) {
    if (run.start > start) next.Append(run.start, run.length);
  }
  *this = std::move(next);
}

}  // namespace headcount
