#include "tests/engine/model.h"

#include <algorithm>
#include <array>
#include <regex>

#include "absl/time/civil_time.h"

namespace headcount {
namespace {

const Label& LabelOf(const Event& event, std::string_view dimension) {
  return event.labels[dimension == "country" ? 0 : 1];
}

bool Names(const Filter& filter, const Label& label) {
  if (!filter.labels.empty()) return std::ranges::count(filter.labels, label) > 0;
  if (label == Label()) return false;
  if (const auto& ends = filter.between) {
    return label >= ends->low && (ends->high == Label() || label <= ends->high);
  }
  const auto* number = std::get_if<int64_t>(&label);
  const std::string text =
      number != nullptr ? std::to_string(*number) : std::get<std::string>(label);
  static std::map<std::string, std::regex> compiled;
  const std::string pattern = filter.pattern.value_or("");
  return IsUtf8(text) &&
         std::regex_match(text, compiled.try_emplace(pattern, pattern).first->second);
}

// Greater is better. A row without values ranks below any sum.
std::tuple<bool, int64_t, uint64_t> Merit(const ModelRow& row, Measure measure) {
  const Totals& totals = row.crowd.totals;
  if (measure == Measure::kDistinct) return {true, 0, row.count.distinct};
  if (measure == Measure::kEvents) return {true, 0, totals.events};
  return {totals.has_value(), totals.sum_high, totals.sum_low};
}

}  // namespace

bool Passes(const Event& event, const std::vector<Filter>& filters) {
  return std::ranges::all_of(filters, [&](const Filter& filter) {
    return Names(filter, LabelOf(event, filter.dimension)) != filter.exclude;
  });
}

Filter RandomFilter(Random& random, bool may_name_campaign) {
  const auto any = [&](std::initializer_list<Label> labels) {
    return labels.begin()[random.Below(labels.size())];
  };
  const bool is_text = !may_name_campaign || random.OneIn(2);
  const auto label = [&] {
    return is_text ? any({"us", "de", "\xff", {}, "unheard of"}) : any({7, -3, INT64_MAX, {}, 99});
  };
  Filter filter{is_text ? "country" : "campaign", {}, random.OneIn(3)};
  if (random.OneIn(4)) {
    filter.pattern = std::get<std::string>(is_text ? any({"d|de", "d.*", ".*e", "[dD]e?|us", "x"})
                                                   : any({"-.*", "[0-7]", ".*7"}));
  } else if (random.OneIn(3)) {
    Label low = label();
    Label high = label();
    if (high != Label() && high < low) std::swap(low, high);
    if (low == Label() && high == Label()) high = is_text ? Label("d") : Label(0);
    filter.between = {low, high};
  } else {
    for (int64_t left = 1 + random.Below(3); left > 0; --left) filter.labels.push_back(label());
  }
  return filter;
}

Estimate Crowd::Count() const {
  const size_t m = size_t{1} << precision;
  if (keys.size() <= m / 8) return Exactly(keys.size());
  std::vector<RankSet> ranks(m);
  for (const int64_t key : keys) {
    const Token token = Hash::OfInt(key).token();
    ranks[RegisterOf(token, precision)] |= RankSet{1} << RankOf(token);
  }
  std::array<uint32_t, 256> histogram{};
  for (const RankSet set : ranks) ++histogram[Pack(set)];
  return Clamp(EstimateRegisters(histogram.data(), precision, true), m / 8 + 1, totals.events);
}

Model::Model(std::span<const ModelTable* const> tables, const Selection& selection,
             std::span<const std::string> by, const Stepping& stepping)
    : range_(selection.range), stepping_(stepping) {
  int64_t from = range_.start;
  if (stepping.rolling && range_.has_start()) from = std::min(from, Read(StepAround(from)).start);
  if (by.empty()) groups_.try_emplace({});
  Span hours{Span::kOpen, -Span::kOpen};
  for (const ModelTable* table : tables) {
    for (const Event& event : table->events) {
      if (event.time < from || event.time >= range_.end || !Passes(event, selection.where))
        continue;
      Group group;
      for (const std::string& dimension : by) group.push_back(LabelOf(event, dimension));
      groups_[group].push_back({&event, table->precision});
      const int64_t hour = FloorDivide(event.time, kHour) * kHour;
      hours = {std::min(hours.start, hour), std::max(hours.end, hour + kHour)};
    }
  }
  if (!stepping.every) {
    steps_ = {range_};
    return;
  }
  const int64_t end = range_.has_end() ? range_.end : hours.end;
  for (int64_t time = range_.has_start() ? range_.start : hours.start; time < end;) {
    time = steps_.emplace_back(StepAround(time)).end;
  }
}

int64_t Model::StepNumber(int64_t time) const {
  const auto units = [&](int64_t at) {
    const absl::CivilDay day = absl::ToCivilDay(absl::FromUnixSeconds(at), stepping_.zone);
    switch (stepping_.every->unit) {
      case Period::Unit::kSecond:
        return at;
      case Period::Unit::kDay:
        return day - absl::CivilDay(1970, 1, 1);
      case Period::Unit::kWeek:
        return FloorDivide(day - absl::CivilDay(1970, 1, 5), 7);
      default:
        return (day.year() - 1970) * 12 + day.month() - 1;
    }
  };
  return FloorDivide(units(time) - (range_.has_start() ? units(range_.start) : 0),
                     stepping_.every->count);
}

Span Model::StepAround(int64_t time) const {
  const int64_t number = StepNumber(time);
  Span step{time, time};
  while (step.start > range_.start && StepNumber(step.start - kHour) == number) step.start -= kHour;
  while (step.end < range_.end && StepNumber(step.end) == number) step.end += kHour;
  return step;
}

Span Model::Read(Span step) const {
  if (stepping_.cumulative) return {steps_.front().start, step.end};
  if (!stepping_.rolling) return step;
  const int64_t count = stepping_.rolling->count;
  if (stepping_.rolling->unit == Period::Unit::kSecond) return {step.end - count, step.end};
  const auto local = absl::ToCivilSecond(absl::FromUnixSeconds(step.end), stepping_.zone);
  return {absl::ToUnixSeconds(absl::FromCivil(local - count * 86'400, stepping_.zone)), step.end};
}

std::vector<Group> Model::Groups() const {
  std::vector<Group> groups;
  for (const auto& [group, entries] : groups_) groups.push_back(group);
  return groups;
}

std::vector<Event> Model::Events() const {
  std::vector<Event> events;
  for (const auto& [group, entries] : groups_) {
    for (const Entry& entry : entries) events.emplace_back(*entry.event).labels = group;
  }
  return events;
}

Crowd Model::CrowdOf(const Group& group, Span span) const {
  Crowd crowd;
  if (!groups_.contains(group)) return crowd;
  for (const auto& [event, precision] : groups_.at(group)) {
    if (event->time < span.start || event->time >= span.end) continue;
    crowd.totals =
        crowd.totals + (event->value ? Totals::OfValue(*event->value) : Totals::OfEvents(1));
    if (event->key.index() == 0) continue;
    crowd.keys.push_back(std::get<int64_t>(event->key));
    crowd.precision = std::min(crowd.precision, precision);
  }
  std::ranges::sort(crowd.keys);
  crowd.keys.erase(std::unique(crowd.keys.begin(), crowd.keys.end()), crowd.keys.end());
  return crowd;
}

std::vector<ModelRow> Model::Count(const CountQuery& query) const {
  std::vector<ModelRow> answer;
  std::map<Group, uint64_t> levels;
  for (const Span& step : steps_) {
    std::vector<ModelRow> rows;
    for (const auto& [group, entries] : groups_) {
      ModelRow row{.step = step, .group = group, .crowd = CrowdOf(group, Read(step))};
      row.count = row.crowd.Count();
      if (stepping_.cumulative) {
        row.count.distinct = levels[group] = std::max(levels[group], row.count.distinct);
        row.count.upper = std::max(row.count.upper, row.count.distinct);
        row.earlier = CrowdOf(group, {Read(step).start, step.start});
        row.own = CrowdOf(group, step);
      }
      if (row.count.distinct >= query.at_least) rows.push_back(std::move(row));
    }
    if (query.top > 0) {
      std::ranges::stable_sort(rows, std::greater(),
                               [&](const ModelRow& row) { return Merit(row, query.measure); });
      rows.resize(std::min<size_t>(rows.size(), query.top));
    }
    std::ranges::move(rows, std::back_inserter(answer));
  }
  if (query.limit > 0) answer.resize(std::min<size_t>(answer.size(), query.limit));
  return answer;
}

}  // namespace headcount
