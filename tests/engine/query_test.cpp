// Queries of shapes and sizes that the random ones do not reach.
#include "tests/engine/events.h"

namespace headcount {
namespace {

using QueryTest = EngineTest;
HEADCOUNT_ON_BOTH_BACKENDS(QueryTest);

constexpr Period kHourly = {Period::Unit::kSecond, kHour};

Schema Hourly(Schema schema) {
  schema.window_seconds = kHour;
  return schema;
}

std::vector<uint64_t> Counts(const CountResult& result) {
  std::vector<uint64_t> counts;
  for (const CountRow& row : result.rows) counts.push_back(row.count.distinct);
  return counts;
}

TEST_P(QueryTest, TablesMayDifferInWindowsAndInTheOrderOfDimensions) {
  const auto hours = NewTable(Visits(14));
  Schema schema = Visits(14);
  schema.window_seconds = 3 * kHour;
  std::swap(schema.dimensions[0], schema.dimensions[1]);
  const auto shifts = NewTable(schema);
  AddEvents(*hours,
            std::vector<Event>{{1, {"us", 7}, -kHour}, {2, {"de", 7}, kHour}, {3, {"us", 8}, 0}});
  AddEvents(*shifts,
            std::vector<Event>{{4, {7, "de"}, 0}, {2, {7, "de"}, 0}, {5, {7, "fr"}, 4 * kHour}});

  CountQuery query = QueryOf({hours, shifts}, {"country"});
  query.side.selection.where = {{"campaign", {"7"}}};
  query.stepping.every = {Period::Unit::kSecond, 3 * kHour};
  EXPECT_EQ(Counts(Must(engine_->Count(query))),
            (std::vector<uint64_t>{0, 0, 1, 2, 0, 0, 0, 1, 0}));
  query.stepping.every = kHourly;
  EXPECT_TRUE(Refused(engine_->Count(query).status(), absl::StatusCode::kInvalidArgument, "3h"));
}

TEST_P(QueryTest, StepsCanBeGivenAsWhatTheyRead) {
  const auto table = NewTable(Hourly(Ungrouped()));
  for (int64_t hour = 0; hour < 10; ++hour) {
    AddEvents(*table, std::vector<Event>{{hour, {}, hour * kHour}, {-1, {}, hour * kHour}});
  }
  CountQuery query = QueryOf({table});
  query.side.selection.range = {0, 12 * kHour};
  query.stepping = {
      .every = kHourly,
      .reads = {{0, kHour}, {0, 3 * kHour}, {6 * kHour, 8 * kHour}, {7 * kHour, 12 * kHour}}};
  EXPECT_EQ(Counts(Must(engine_->Count(query))), (std::vector<uint64_t>{2, 4, 3, 4}));
  query.stepping.reads[2].start += 60;
  EXPECT_TRUE(Refused(engine_->Count(query).status(), absl::StatusCode::kInvalidArgument, "cut"));
}

TEST_P(QueryTest, APatternCanSeeTheNullLabelAsEmptyText) {
  const auto table = NewTable(Visits(14));
  AddEvents(*table,
            std::vector<Event>{
                {1, {"de", 7}}, {2, {"dk", 7}}, {3, {"us", 8}}, {4, {{}, {}}}, {5, {{}, {}}}});
  const auto count = [&](const char* dimension, const char* pattern, bool excludes) {
    CountQuery query = QueryOf({table});
    query.side.selection.where = {{.dimension = dimension,
                                   .exclude = excludes,
                                   .pattern = pattern,
                                   .pattern_sees_null = true}};
    return Counts(Must(engine_->Count(query))).at(0);
  };
  for (const auto& [dimension, pattern, matches] : {std::tuple("country", "us|", 3),
                                                    {"country", "(d.)?", 4},
                                                    {"country", ".*", 5},
                                                    {"country", ".+", 3},
                                                    {"country", "()", 2},
                                                    {"campaign", "8?", 3},
                                                    {"campaign", "7", 2}}) {
    EXPECT_EQ(count(dimension, pattern, false), matches) << pattern;
    EXPECT_EQ(count(dimension, pattern, true), 5 - matches) << pattern;
  }
}

TEST_P(QueryTest, WindowsPastRetentionAreNotRead) {
  const auto table = NewTable(Hourly(Ungrouped()));
  for (int64_t hour = 0; hour < 6; ++hour)
    AddEvents(*table, std::vector<Event>{{hour, {}, hour * kHour}});
  CountQuery query = QueryOf({table});
  query.side.sources[0].retained_from = 2 * kHour;
  EXPECT_EQ(Counts(Must(engine_->Count(query))), std::vector<uint64_t>{4});
  query.side.selection.range.start = 3 * kHour;
  query.stepping = {.every = kHourly, .rolling = Period{Period::Unit::kSecond, 3 * kHour}};
  EXPECT_EQ(Counts(Must(engine_->Count(query))), (std::vector<uint64_t>{2, 3, 3}));
  query.side.selection.range = {0, kHour};
  EXPECT_EQ(Counts(Must(engine_->Count(query))), std::vector<uint64_t>{0});
}

TEST_P(QueryTest, StepsCanKeepToTheCalendarInsteadOfTheRange) {
  CountQuery query = QueryOf({NewTable(Hourly(Ungrouped()))});
  query.side.selection.range = {3 * kHour, 9 * kHour};
  query.stepping = {.every = Period{Period::Unit::kSecond, 4 * kHour}, .from_start = false};
  const std::vector<Span> steps = {
      {3 * kHour, 4 * kHour}, {4 * kHour, 8 * kHour}, {8 * kHour, 9 * kHour}};
  EXPECT_TRUE(Must(engine_->Count(query)).timeline.steps == steps);
}

TEST_P(QueryTest, ALongRollingSeriesOfDenseWindowsEqualsItsUnionsOneByOne) {
  constexpr int64_t kHours = 2000;
  constexpr int64_t kReach = 720;
  const auto table = NewTable(Hourly(Ungrouped(8)));
  std::vector<Event> events;
  for (int64_t i = 0; i < 50 * kHours; ++i) events.push_back({i - i / 50 * 20, {}, i / 50 * kHour});
  AddEvents(*table, events);
  CountQuery series = QueryOf({table});
  series.stepping = {.every = kHourly, .rolling = Period{Period::Unit::kSecond, kReach * kHour}};
  const CountResult rolling = Must(engine_->Count(series));
  ASSERT_EQ(rolling.rows.size(), kHours);
  for (int64_t hour = 0; hour < kHours; hour += 37) {
    CountQuery one = QueryOf({table});
    one.side.selection.range = {(hour + 1 - kReach) * kHour, (hour + 1) * kHour};
    EXPECT_EQ(rolling.rows[hour].count, Must(engine_->Count(one)).rows.at(0).count) << hour;
    EXPECT_EQ(rolling.rows[hour].totals.events, 50 * std::min(hour + 1, kReach)) << hour;
  }
}

// A query with a limit starts with patches far smaller than one step of this.
TEST_P(QueryTest, FindFirstGivesTheHeadOfTheWholeAnswerAndStopsEarly) {
  const auto table = NewTable(Hourly(Grouped(6)));
  Random random(1);
  std::vector<Event> events;
  for (int64_t key = 0; key < 30'000; ++key) {
    events.push_back({key, {random.Below(1500)}, random.Below(20) * kHour});
  }
  AddEvents(*table, events);
  CountQuery query = QueryOf({table}, {"group"});
  query.stepping = {.every = kHourly, .cumulative = true};
  int polls = 0;
  query.interrupted = [&] {
    ++polls;
    return absl::OkStatus();
  };
  std::vector<int> work;
  for (const uint64_t at_least : {1, 5, 25, 1000}) {
    query.at_least = at_least;
    query.limit = 0;
    const CountResult whole = Must(engine_->Count(query));
    for (const uint64_t limit : {300, 1}) {
      query.limit = limit;
      polls = 0;
      const CountResult head = Must(engine_->Count(query));
      ASSERT_EQ(head.rows.size(), std::min(limit, whole.rows.size()));
      for (size_t i = 0; i < head.rows.size(); ++i) {
        ASSERT_EQ(head.rows[i].step, whole.rows[i].step);
        ASSERT_EQ(head.keys[i], whole.keys[i]);
        ASSERT_EQ(head.rows[i].count, whole.rows[i].count);
        ASSERT_EQ(head.arrivals[i].of[kOnlyB], whole.arrivals[i].of[kOnlyB]);
      }
    }
    work.push_back(polls);
  }
  EXPECT_LT(work.front(), work.back());
}

TEST_P(QueryTest, NamedCellsAndTheGreatestAmongMany) {
  const auto table = NewTable(Grouped());
  std::vector<int64_t> groups = Sequence(-50'000, 100'000);
  groups.insert(groups.end(), {777, 777, 12, -9, -9});
  AddKeys(*table, Sequence(0, groups.size()), groups);
  CountQuery query = QueryOf({table}, {"group"});
  query.top = 4;
  EXPECT_TRUE(Must(engine_->Count(query)).keys == (Array<int64_t>{-9, 777, 12, -50'000}));
  query.side.selection.where = {{"group", {12, 777, 5, 1 << 20, 12}}, {"group", {777}, true}};
  EXPECT_EQ(Counts(Must(engine_->Count(query))), (std::vector<uint64_t>{2, 1}));
}

TEST_P(QueryTest, MoreDenseUnionsThanFitInMemoryAtOnce) {
  Reopen(16 * kMiB);
  const auto table = NewTable(Hourly(Grouped(14)));
  std::vector<Event> events;
  for (int64_t key = 0; key < 3000; ++key) events.push_back({key, {0}, 0});
  for (int64_t hour = 1; hour < 2000; ++hour) events.push_back({hour, {0}, hour * kHour});
  AddEvents(*table, events);
  CountQuery query = QueryOf({table});
  query.stepping = {.every = kHourly, .rolling = Period{Period::Unit::kDay, 100}};
  const std::vector<uint64_t> counts = Counts(Must(engine_->Count(query)));
  ASSERT_EQ(counts.size(), 2000);
  EXPECT_EQ(counts.back(), Total({table}).count.distinct);
  EXPECT_EQ(counts[1000], counts.back());
}

}  // namespace
}  // namespace headcount
