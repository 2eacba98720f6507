// Wide windows: where their boundaries lie, and what compaction makes of them.
#include <set>

#include "engine/segment/compaction.h"
#include "tests/engine/events.h"

namespace headcount {
namespace {

using Unit = Period::Unit;

constexpr int64_t kDay = 24 * kHour;
constexpr int64_t kMarch = 1'709'251'200;  // 2024-03-01.

TEST(Windows, WideningRemovesJustTheBoundariesWithinWholeNewWindows) {
  const Period periods[] = {{Unit::kSecond, 2 * kHour}, {Unit::kSecond, 6 * kHour},
                            {Unit::kSecond, 9 * kHour}, {Unit::kDay, 1},
                            {Unit::kWeek, 1},           {Unit::kMonth, 1}};
  const char* zones[] = {"UTC", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe"};
  Random random(1);
  for (int round = 0; round < 200 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    Windows windows(kHour);
    std::set<int64_t> starts;
    for (int64_t hour = 0; hour < 100 * 24; ++hour) starts.insert(kMarch + hour * kHour);
    for (int left = 4; left > 0; --left) {
      const Period period = periods[random.Below(std::size(periods))];
      const absl::TimeZone zone = Must(LoadZone(zones[random.Below(std::size(zones))]));
      const int64_t from = *std::prev(starts.upper_bound(kMarch + random.Below(30) * kDay));
      const int64_t to = from + random.Below(60 * 24) * kHour;
      windows.Widen(period, zone, {from, to});
      for (int64_t time = from; time < to;) {
        const int64_t end =
            std::min(Calendar(period.unit, zone).Around(time, period.count).end, to);
        const auto first = starts.lower_bound(time);
        const auto last = std::prev(starts.upper_bound(end));
        if (*first < *last) starts.erase(std::next(first), last);
        time = end;
      }
    }
    for (auto start = starts.begin(); std::next(start) != starts.end(); ++start) {
      const Span window{*start, *std::next(start)};
      ASSERT_TRUE(windows.Around(window.start) == window &&
                  windows.Around(window.end - 1) == window);
      ASSERT_TRUE(windows.CheckBoundary(window.start, "start").ok());
      ASSERT_FALSE(windows.CheckBoundary(window.start + 1800, "start").ok());
    }
    EXPECT_EQ(windows.CountStarts(kMarch, *starts.rbegin()), starts.size());
  }
}

TEST(Windows, DecadesTakeFewRuns) {
  Windows windows(1);
  windows.Widen({Unit::kSecond, 60}, absl::UTCTimeZone(), {0, kMarch});
  EXPECT_EQ(windows.runs().size(), 2);
  windows.Widen({Unit::kDay, 1}, Must(LoadZone("America/New_York")), {0, kMarch - 9 * kDay});
  EXPECT_LT(windows.runs().size(), 250);
}

using RollUpTest = EngineTest;
HEADCOUNT_ON_BOTH_BACKENDS(RollUpTest);

// The days start within a partition, and are cut into many ranges.
TEST_P(RollUpTest, EndsWithOneSegmentForEachDay) {
  Reopen(64 * kMiB);
  const absl::TimeZone zone = Must(LoadZone("America/New_York"));
  const Schema schema{KeyType::kInt, {{"group", LabelType::kInt}}, kHour};
  const auto table = NewTable(schema);
  Random random(1);
  std::vector<Event> widened;
  for (int64_t day = 7; day < 12; ++day) {
    std::vector<Event> events;
    for (int64_t i = 0; i < 60'000; ++i) {
      events.push_back({i % 999, {random.Below(9000)}, kMarch + day * kDay + random.Below(kDay)});
      const absl::CivilDay local(zone.At(absl::FromUnixSeconds(events.back().time)).cs);
      widened.emplace_back(events.back()).time = absl::ToUnixSeconds(absl::FromCivil(local, zone));
    }
    AddEvents(*table, events);
    Must(table->Compact());
  }
  const State expected = ExpectedState(schema, widened);

  const auto windows = std::make_shared<Windows>(kHour);
  windows->Widen({Unit::kDay, 1}, zone, {0, kMarch + 20 * kDay});
  table->ChangeHistory([&](History& history) { history.windows = windows; });
  EXPECT_TRUE(SameState(StateOf(*table), expected));
  for (int round = 0; round < 2; ++round) {
    for (const History& inputs : PlanRollUps(*table->history(), {kDay})) {
      const Segments outputs =
          Must(table->WriteSegments(table->OwnCells(std::make_shared<History>(inputs)), {kDay}));
      table->ChangeHistory(
          [&](History& history) { ASSERT_TRUE(history.Replace(inputs, outputs)); });
    }
  }
  EXPECT_TRUE(PlanRollUps(*table->history(), {kDay}).empty());
  EXPECT_TRUE(PlanFullCompaction(*table->history(), kDay).empty());
  EXPECT_EQ(table->usage().segments, 6);
  EXPECT_EQ(table->usage().cells, expected.size());
  EXPECT_TRUE(SameState(StateOf(*table), expected));
}

}  // namespace
}  // namespace headcount
