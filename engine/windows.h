// The windows of a table: all of one length, but where roll-ups have joined them into wide ones.
//
// A wide window's cell is stored under the window's start. Cells that no compaction has reached
// still have their own times, but no range or step may cut a wide window, so nothing shows them.
#pragma once

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "engine/calendar.h"
#include "engine/sketch/portable.h"

namespace headcount {

// Windows of one length, from `start` until the next run starts.
struct WindowRun {
  int64_t start;
  int64_t length;
};

// The start of the window that holds a time. Before the first run, the time itself.
HEADCOUNT_HD int64_t StartInRuns(const WindowRun* runs, uint32_t count, int64_t time) {
  if (count == 0 || time < runs->start) return time;
  for (; count > 1; count -= count / 2) {
    if (runs[count / 2].start <= time) runs += count / 2;
  }
  return time - (time - runs->start) % runs->length;
}

// Refuses a time that is not a boundary of windows of this length.
absl::Status CheckBoundary(int64_t time, int64_t window_seconds, std::string_view what);

class Windows {
 public:
  // `seconds` is the table's own length, or 0 if it has none. It holds before the runs, and in the
  // last of them. `zone` is only for messages.
  explicit Windows(int64_t seconds = 0, std::vector<WindowRun> runs = {}, std::string zone = "")
      : seconds_(seconds), runs_(std::move(runs)), zone_(std::move(zone)) {}
  // One window for each of these spans, which follow each other.
  static Windows Of(int64_t seconds, std::span<const Span> spans);

  int64_t seconds() const { return seconds_; }
  const std::vector<WindowRun>& runs() const { return runs_; }
  // From the first wide window to the last.
  Span wide() const {
    return runs_.empty() ? Span{0, 0} : Span{runs_.front().start, runs_.back().start};
  }

  // Needs windows.
  Span Around(int64_t time) const;
  // The start of the wide window that holds a time, or else the time.
  int64_t Floor(int64_t time) const { return StartInRuns(runs_.data(), runs_.size(), time); }
  // How many windows start from `first` to `last`, which are starts.
  uint64_t CountStarts(int64_t first, int64_t last) const;

  absl::Status CheckBoundary(int64_t time, std::string_view what) const;
  absl::Status CheckRange(Span range) const;
  // Refuses if a window here, within this time, is cut by one of the target's.
  absl::Status CheckNestsIn(const Windows& target, Span time) const;

  // Within a time, joins the windows that lie wholly in the same one of these periods. So windows
  // only ever grow, whatever becomes of the zone's rules.
  void Widen(Period period, absl::TimeZone zone, Span time);
  // The windows before this start are gone, and need no longer be known.
  void ForgetBefore(int64_t start);

 private:
  // Windows of this length follow those before `start`.
  void Append(int64_t start, int64_t length);
  int64_t EndOfRun(int64_t time) const;

  int64_t seconds_;
  std::vector<WindowRun> runs_;
  std::string zone_;
};

}  // namespace headcount
