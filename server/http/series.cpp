#include "server/http/series.h"

#include <cmath>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "server/http/points.h"
#include "server/monitoring/labels.h"
#include "server/query/scope.h"

namespace headcount::server {
namespace {

using remote::Matcher;

enum class Metric : uint8_t { kDistinct, kLower, kUpper, kEvents, kSum };
constexpr std::string_view kMetrics[] = {"headcount_distinct", "headcount_distinct_lower",
                                         "headcount_distinct_upper", "headcount_events",
                                         "headcount_sum"};

std::optional<Metric> MetricOf(const remote::Query& query) {
  for (const Matcher& matcher : query.matchers()) {
    if (matcher.name() != "__name__" || matcher.type() != Matcher::EQUAL) continue;
    const auto* found = std::ranges::find(kMetrics, matcher.value());
    if (found != std::end(kMetrics)) return static_cast<Metric>(found - kMetrics);
  }
  return std::nullopt;
}

double ValueOf(const CountRow& row, Metric metric, int decimals) {
  if (metric == Metric::kSum) {
    const absl::int128 units =
        absl::MakeInt128(static_cast<int64_t>(row.totals.sum_high), row.totals.sum_low);
    return static_cast<double>(units) / std::pow(10.0, decimals);
  }
  return static_cast<double>(metric == Metric::kEvents  ? row.totals.events
                             : metric == Metric::kLower ? row.count.lower
                             : metric == Metric::kUpper ? row.count.upper
                                                        : row.count.distinct);
}

// The whole windows within `over` that end with the one holding a time. A change of a zone's clocks
// may leave an hour of a day sticking out.
Span ReadAt(const Windows& windows, int64_t time, std::optional<int64_t> over) {
  constexpr int64_t kHour = 3600;
  const Span last = windows.Around(time);
  if (!over) return last;
  const int64_t start = last.end - *over;
  const Span first = windows.Around(start);
  const auto is_days = [&](Span window) {
    return window.end - window.start >= std::max(kDay - kHour, windows.seconds() + 1);
  };
  const bool is_of_days = *over % kDay == 0 && is_days(first) && is_days(last);
  return {start - first.start <= (is_of_days ? kHour : 0) ? first.start : first.end, last.end};
}

class SeriesQuery {
 public:
  SeriesQuery(const Catalog& catalog, const remote::Query& query)
      : catalog_(catalog), query_(query), metric_(MetricOf(query).value_or(Metric::kDistinct)) {}

  absl::Status Prepare(int64_t look_back) {
    HEADCOUNT_TRY(ReadSettings());
    HEADCOUNT_ASSIGN(counter_, catalog_.Find(labels_["counter"]));
    names_ = LabelNames(counter_->schema().dimensions);
    if (metric_ == Metric::kSum && !counter_->schema().value_decimals) {
      return Invalid("{} has no values to sum", Quoted(counter_->name));
    }
    HEADCOUNT_TRY(ReadDimensions());
    HEADCOUNT_ASSIGN(const std::vector<Point> points, PointsOf(query_, look_back));
    return ChooseReads(points);
  }

  absl::Status Run(const Interrupted& interrupted, ReplyRoom& room, std::string& to) {
    if (stamps_.empty()) return absl::OkStatus();
    CountQuery query;
    const bool has_windows = counter_->schema().window_seconds != 0;
    if (has_windows) {
      query.stepping = {.every = Period{.count = 1}, .reads = reads_};
      selection_.mutable_start()->set_seconds(reads_.front().start);
      selection_.mutable_end()->set_seconds(reads_.back().end);
    }
    query.limit = room.samples + 1;
    Names counters;
    *counters.Add() = counter_->name;
    QueryScope scope(catalog_, by_, interrupted);
    HEADCOUNT_TRY(scope.AddSide(counters, selection_));
    HEADCOUNT_TRY(scope.Prepare(query.stepping, query));
    for (Filter& filter : query.side.selection.where) filter.pattern_sees_null = true;
    HEADCOUNT_ASSIGN(const CountResult result, catalog_.engine().Count(query));

    // Each step has every group, in the same order.
    const size_t groups = result.rows.size() / stamps_.size();
    size_t samples = 0;
    for (const std::vector<int64_t>& stamps : stamps_) samples += groups * stamps.size();
    if (std::max(samples, result.rows.size()) > room.samples) {
      return Error(absl::StatusCode::kResourceExhausted,
                   "a read has at most {} points; narrow it by a label, or use a longer step",
                   kMaxRemoteSamples);
    }
    room.samples -= samples;
    remote::Result one;  // Serialized messages that are joined read as their merge.
    for (size_t group = 0; group < groups; ++group) {
      one.Clear();
      AddOne(result, group, groups, *one.add_series());
      const std::string bytes = one.SerializeAsString();
      if (bytes.size() > room.bytes) {
        return Error(absl::StatusCode::kResourceExhausted,
                     "a read's series take at most {} with their labels; narrow it by a label",
                     FormatBytes(kMaxRemoteBytes));
      }
      room.bytes -= bytes.size();
      to += bytes;
    }
    return absl::OkStatus();
  }

 private:
  static bool IsSetting(std::string_view name) {
    return name == "__name__" || name == "counter" || name == "over" || name == "by";
  }

  absl::Status ReadSettings() {
    for (const Matcher& matcher : query_.matchers()) {
      if (matcher.type() == Matcher::EQUAL &&
          labels_.emplace(matcher.name(), matcher.value()).second)
        continue;
      if (IsSetting(matcher.name())) return Invalid("give {} once, with =", matcher.name());
    }
    if (!labels_["counter"].empty()) return absl::OkStatus();
    return Invalid("name the counter, as in {}{{counter=\"visits\"}}", labels_["__name__"]);
  }

  absl::StatusOr<size_t> DimensionOf(std::string_view label) const {
    const size_t d = std::ranges::find(names_, label) - names_.begin();
    if (d < names_.size()) return d;
    return Invalid("{} has no label {}; beside counter, over and by, it has {}",
                   Quoted(counter_->name), Quoted(label),
                   names_.empty() ? "none" : absl::StrJoin(names_, ", "));
  }

  absl::Status ReadDimensions() {
    const std::vector<Dimension>& dimensions = counter_->schema().dimensions;
    for (const Matcher& matcher : query_.matchers()) {
      if (IsSetting(matcher.name())) continue;
      if (!Matcher::Type_IsValid(matcher.type())) return Invalid("a matcher's type is unknown");
      HEADCOUNT_ASSIGN(const size_t d, DimensionOf(matcher.name()));
      v1::Filter& filter = *selection_.add_where();
      filter.set_dimension(dimensions[d].name);
      filter.set_exclude(matcher.type() == Matcher::NOT_EQUAL ||
                         matcher.type() == Matcher::NOT_PATTERN);
      if ((matcher.type() == Matcher::PATTERN || matcher.type() == Matcher::NOT_PATTERN) &&
          !matcher.value().empty()) {
        filter.set_pattern(matcher.value());
      } else {
        filter.add_labels()->set_binary(matcher.value());
      }
    }
    for (const std::string_view label :
         absl::StrSplit(labels_["by"], ',', absl::SkipWhitespace())) {
      HEADCOUNT_ASSIGN(const size_t d, DimensionOf(absl::StripAsciiWhitespace(label)));
      *by_.Add() = dimensions[d].name;
      by_labels_.push_back(names_[d]);
    }
    return absl::OkStatus();
  }

  // A point that would reach past the retention, or hold no whole window, is left out.
  absl::Status ChooseReads(std::span<const Point> points) {
    constexpr int64_t kPresentSeconds = 300;
    const std::shared_ptr<const Windows> windows = counter_->table->windows();
    const int64_t now = catalog_.clock().Now();
    std::optional<int64_t> over;
    if (const std::string& given = labels_["over"]; !given.empty()) {
      const absl::StatusOr<int64_t> seconds = ParseSeconds(given);
      if (!seconds.ok()) return Invalid("over: {}", Message(seconds.status()));
      if (windows->seconds() == 0) return Invalid("over: the counter was created without a window");
      if (*seconds < windows->seconds() || *seconds > kMaxRetainSeconds) {
        return Invalid("over: give from one window, {}, to 1,000 years",
                       FormatSeconds(windows->seconds()));
      }
      over = *seconds;
    }
    const int64_t visible_from = counter_->VisibleFrom(now);
    // For its labels alone, one point reads all that the others would.
    const bool joins = WantsOnlyLabels(query_) && !points.empty();
    for (const Point& point : joins ? points.last(1) : points) {
      const int64_t time = FloorDivide(point.time, 1000);
      Span read;
      if (windows->seconds() != 0) {
        read = ReadAt(*windows, time, over);
        if (joins) {
          read.start = std::max(
              ReadAt(*windows, FloorDivide(points.front().time, 1000), over).start, visible_from);
        }
        if (read.start >= read.end || read.start < visible_from) continue;
      } else if (time < now - kPresentSeconds) {
        continue;  // It has no history.
      }
      if (reads_.empty() || reads_.back() != read) {
        reads_.push_back(read);
        stamps_.emplace_back();
      }
      stamps_.back().push_back(point.stamp);
    }
    return absl::OkStatus();
  }

  void AddOne(const CountResult& result, size_t group, size_t groups,
              remote::Series& series) const {
    std::map<std::string, std::string> labels = labels_;
    for (size_t d = 0; d < by_labels_.size(); ++d) {
      labels[by_labels_[d]] = LabelValue(result.LabelOf(group, d));
    }
    for (const auto& [name, value] : labels) {
      if (value.empty()) continue;
      remote::Label& label = *series.add_labels();
      label.set_name(name);
      label.set_value(LabelValue(value));
    }
    const int decimals = counter_->schema().value_decimals.value_or(0);
    for (size_t step = 0; step < stamps_.size(); ++step) {
      const double value = ValueOf(result.rows[step * groups + group], metric_, decimals);
      for (const int64_t stamp : stamps_[step]) {
        remote::Sample& sample = *series.add_samples();
        sample.set_time(stamp);
        sample.set_value(value);
      }
    }
  }

  const Catalog& catalog_;
  const remote::Query& query_;
  const Metric metric_;
  std::map<std::string, std::string> labels_;  // Of the equality matchers.
  std::shared_ptr<Counter> counter_;
  std::vector<std::string> names_;  // Of its dimensions, as labels.
  v1::Selection selection_;
  Names by_;
  std::vector<std::string> by_labels_;
  std::vector<Span> reads_;
  std::vector<std::vector<int64_t>> stamps_;  // Of the points that each read gives.
};

}  // namespace

bool IsOurs(const remote::Query& query) { return MetricOf(query).has_value(); }

absl::Status AddSeries(const Catalog& catalog, const remote::Query& query, int64_t look_back,
                       const Interrupted& interrupted, ReplyRoom& room, std::string& to) {
  SeriesQuery series(catalog, query);
  HEADCOUNT_TRY(series.Prepare(look_back));
  return series.Run(interrupted, room, to);
}

}  // namespace headcount::server
