#include "server/query/scope.h"

#include "common/status.h"
#include "server/convert.h"

namespace headcount::server {

namespace {

// The same selection, with ends that cut no window of these sources.
absl::StatusOr<v1::Selection> Snapped(v1::Selection selection, std::span<const Source> sources) {
  constexpr int kMostRounds = 64;  // Windows of several lengths may take a while to agree.
  selection.clear_snap_outward();
  const auto instant = [](const auto& time) { return std::pair(time.seconds(), time.nanos()); };
  if (selection.has_start() && selection.has_end() &&
      instant(selection.start()) >= instant(selection.end())) {
    return Invalid("the range must end after it starts");
  }
  for (const bool is_end : {false, true}) {
    if (!(is_end ? selection.has_end() : selection.has_start())) continue;
    auto& given = is_end ? *selection.mutable_end() : *selection.mutable_start();
    HEADCOUNT_ASSIGN(int64_t time, SecondsOf(given, is_end ? "end" : "start"));
    if (is_end && given.nanos() > 0) ++time;
    for (int round = 0; round < kMostRounds; ++round) {
      const int64_t before = time;
      for (const Source& source : sources) {
        const std::shared_ptr<const Windows> windows = source.table->windows();
        if (windows->seconds() == 0) continue;
        time = is_end ? windows->Around(time - 1).end : windows->Around(time).start;
      }
      if (time == before) break;
    }
    given.set_seconds(time);
    given.set_nanos(0);
  }
  return selection;
}

}  // namespace

absl::StatusOr<Stepping> ParseStepping(const std::string& every, const std::string& zone,
                                       const v1::Selection& selection) {
  Stepping stepping{.from_start = selection.has_start()};
  if (!every.empty()) {
    const absl::StatusOr<Period> period = ParsePeriod(every);
    if (!period.ok()) return Invalid("every: {}", Message(period.status()));
    stepping.every = *period;
  }
  HEADCOUNT_ASSIGN(stepping.zone, LoadZone(zone));
  return stepping;
}

absl::Status QueryScope::AddSide(const Names& counters, const v1::Selection& selection) {
  Side& added = sides_.emplace_back();
  Span& settled = settled_.emplace_back();
  int64_t longest = 0;
  bool is_cut_short = false;
  for (const std::string& name : counters) {
    HEADCOUNT_ASSIGN(const std::shared_ptr<Counter> counter, catalog_.Find(name));
    added.sources.push_back({counter->table, counter->VisibleFrom(now_)});
    const int64_t window = counter->schema().window_seconds;
    longest = std::max(longest, window);
    settled.start = std::max(settled.start, added.sources.back().retained_from);
    is_cut_short |= counter->IsCutShort(now_);
    if (selection.last_seconds() != 0) windows_of_last_.push_back(window);
    if (window > 0) settled.end = std::min(settled.end, now_ / window * window);
  }
  is_cut_short_.push_back(is_cut_short);
  HEADCOUNT_TRY(CheckLastIsOneRange(selection, windows_of_last_, now_));
  std::optional<v1::Selection> snapped;
  if (selection.snap_outward()) {
    HEADCOUNT_ASSIGN(snapped, Snapped(selection, added.sources));
  }
  HEADCOUNT_ASSIGN(added.selection, FromProto(snapped ? *snapped : selection, longest, now_));
  for (const Source& source : added.sources) {
    ReachBack(selection, *source.table, added.selection.range);
  }
  return absl::OkStatus();
}

absl::Status QueryScope::AddSteppedSides(const v1::Side& a, const v1::Side& b) {
  steps_both_ = true;
  HEADCOUNT_TRY(AddSide(a.counters(), a.selection()));
  HEADCOUNT_TRY(AddSide(b.counters(), b.selection()));
  Span& first = sides_.front().selection.range;
  Span& second = sides_.back().selection.range;
  if (first == Span()) first = second;
  if (second == Span()) second = first;
  const int64_t last = std::max(a.selection().last_seconds(), b.selection().last_seconds());
  if (last == 0 || first.end != second.end ||
      std::min(a.selection().last_seconds(), b.selection().last_seconds()) % last != 0) {
    return absl::OkStatus();
  }
  for (const Side& side : sides_) {
    for (const Source& source : side.sources) {
      first.start = second.start =
          source.table->windows()->Floor(std::min(first.start, second.start));
    }
  }
  return absl::OkStatus();
}

void QueryScope::FinishLastStep(const Stepping& stepping) {
  if (!stepping.every || !stepping.rolling) return;
  int64_t& end = sides_.back().selection.range.end;
  const int64_t start =
      Calendar(stepping.rolling->unit, stepping.zone).Before(end, stepping.rolling->count);
  const auto is_cut = [&](const Source& source) {
    return source.table->windows()->Floor(start) != start;
  };
  if (std::ranges::none_of(sides_.back().sources, is_cut)) return;
  end = Calendar(stepping.every->unit, stepping.zone).Around(end - 1, stepping.every->count).end;
}

absl::Status QueryScope::Prepare(const Stepping& stepping, Query& query, Side* b) {
  std::vector<const Side*> sides;
  sides.reserve(sides_.size());
  for (const Side& side : sides_) sides.push_back(&side);
  HEADCOUNT_ASSIGN(const QueryShape shape, ShapeOf(sides, by_));
  dimensions_ = shape.by;
  has_steps_ = stepping.every.has_value();
  query.by = by_;
  query.interrupted = interrupted_;
  query.side = sides_.front();
  if (b != nullptr) *b = sides_.back();
  return absl::OkStatus();
}

v1::ResultInfo QueryScope::Info(const Timeline& timeline) const {
  v1::ResultInfo info;
  Span range = sides_.back().selection.range;
  if (has_steps_ && !timeline.steps.empty()) {
    range = {timeline.steps.front().start, timeline.steps.back().end};
  }
  if (range.has_start()) info.mutable_start()->set_seconds(range.start);
  if (range.has_end()) info.mutable_end()->set_seconds(range.end);
  for (const Dimension& dimension : dimensions_) *info.add_by() = ToProto(dimension);
  info.set_has_values(schema().value_decimals.has_value());
  return info;
}

}  // namespace headcount::server
