// What tables take, what they give back, and what happens at a limit.
#include "tests/engine/events.h"

namespace headcount {
namespace {

using MemoryTest = EngineTest;
HEADCOUNT_ON_BOTH_BACKENDS(MemoryTest);

// An hour with labels of its own: 200 small cells and a dense one.
std::vector<Event> HourOfEvents(int64_t hour) {
  std::vector<Event> events;
  for (int64_t i = 0; i < 1200; ++i) {
    const std::string label = std::to_string(hour) + " " + std::to_string(i < 600 ? i % 200 : -1);
    events.push_back({i, {label, 0}, hour * kHour, i});
  }
  return events;
}

Selection HoursBefore(int64_t hour) { return {.range = {.end = hour * kHour}}; }

// Adds hours from `first` on until one is refused, and gives that one.
int64_t FillUp(Table& table, int64_t first, std::string_view whose) {
  for (int64_t hour = first; hour < first + 1000; ++hour) {
    const EventBatch rows(table.schema(), HourOfEvents(hour));
    std::vector<Fragment> changes;
    const absl::Status status = table.AddInspected({&rows.batch, 1}, nullptr, &changes);
    if (status.ok()) continue;
    EXPECT_TRUE(Refused(status, absl::StatusCode::kResourceExhausted, whose));
    EXPECT_TRUE(changes.empty());
    return hour;
  }
  throw std::runtime_error("no limit was reached");
}

State StateOfHours(int64_t first, int64_t end) {
  State state;
  for (int64_t hour = first; hour < end; ++hour) {
    state.merge(ExpectedState(Visits(12), HourOfEvents(hour)));
  }
  return state;
}

TEST_P(MemoryTest, ErasingGivesBackSketchesAndLabels) {
  const uint64_t idle = engine_->budget().used();
  auto table = NewTable(Visits(12));
  const uint64_t empty = table->usage().bytes;
  for (int64_t hour = 0; hour < 40; ++hour) AddEvents(*table, HourOfEvents(hour));
  const TableUsage full = table->usage();
  EXPECT_EQ(full.dense_cells, 40);

  const CountResult earlier = Must(engine_->Count(QueryOf({table}, {"country"})));
  EXPECT_EQ(Must(table->Erase(HoursBefore(30))), 30 * 201);
  EXPECT_EQ(std::get<2>(earlier.LabelOf(0, 0)), "0 -1");
  EXPECT_EQ(table->usage().dense_cells, 10);
  EXPECT_LT(table->usage().bytes, full.bytes / 3);
  AddEvents(*table, HourOfEvents(40));
  EXPECT_TRUE(SameState(StateOf(*table), StateOfHours(30, 41)));

  EXPECT_EQ(Must(table->Erase({})), 11 * 201);
  EXPECT_EQ(table->usage().bytes, empty);
  AddEvents(*table, HourOfEvents(0));
  EXPECT_TRUE(SameState(StateOf(*table), StateOfHours(0, 1)));
  table.reset();
  EXPECT_EQ(engine_->budget().state(), 0);
  EXPECT_EQ(engine_->budget().device(), idle);
}

TEST_P(MemoryTest, RetentionKeepsMemoryFlat) {
  const auto table = NewTable(Visits(12));
  uint64_t early = 0;
  for (int64_t hour = 0; hour < 100; ++hour) {
    AddEvents(*table, HourOfEvents(hour));
    Must(table->Erase(HoursBefore(hour - 9)));
    if (hour < 20) early = std::max(early, table->usage().bytes);
    ASSERT_LE(table->usage().bytes, early + early / 4) << hour;
  }
  EXPECT_TRUE(SameState(StateOf(*table), StateOfHours(90, 100)));
}

TEST_P(MemoryTest, AtALimitBatchesAreRefusedWholeAndAllElseWorks) {
  for (const bool is_own : {false, true}) {
    Reopen(is_own ? kMemoryLimit : 8 * kMiB);
    const auto table = NewTable(Visits(12));
    table->SetMemoryLimit(is_own ? 2 * kMiB : 0);
    const char* whose = is_own ? "the counter's memory limit" : "the server's memory limit";
    const int64_t hours = FillUp(*table, 0, whose);
    EXPECT_GT(hours, 20);
    EXPECT_LE(table->usage().bytes, is_own ? 2 * kMiB : 6 * kMiB);
    EXPECT_TRUE(SameState(StateOf(*table), StateOfHours(0, hours)));
    CountQuery all = QueryOf({table}, {"country"});
    size_t rows = 0;
    all.take_early = [&](const CountResult& part) {
      rows += part.rows.size();
      return absl::OkStatus();
    };
    const size_t last_rows = Must(engine_->Count(all)).rows.size();
    EXPECT_EQ(rows + last_rows, hours * 201);
    AddEvents(*table, HourOfEvents(0));  // It needs no more room.
    if (is_own) AddEvents(*NewTable(Visits(12)), HourOfEvents(0));

    Must(table->Erase(HoursBefore(hours / 2)));
    const int64_t end = FillUp(*table, hours, whose);
    EXPECT_GE(end - hours / 2, hours * 9 / 10);
    EXPECT_TRUE(SameState(StateOf(*table), StateOfHours(hours / 2, end)));
  }
}

TEST_P(MemoryTest, AMergeThatDoesNotFitChangesNothingUnlessItMust) {
  std::vector<Fragment> fragments;
  const auto source = NewTable(Visits(12));
  for (int64_t hour = 1; hour < 20; ++hour) AddEvents(*source, HourOfEvents(hour), &fragments);
  const auto table = NewTable(Visits(12));
  AddEvents(*table, HourOfEvents(0));
  const uint64_t bytes = table->usage().bytes;
  table->SetMemoryLimit(3 * bytes);
  const Selection everything;
  for (const auto& offered : {fragments, DumpOf(*source)}) {
    for (const Selection* replace : {&everything, static_cast<const Selection*>(nullptr)}) {
      EXPECT_TRUE(absl::IsResourceExhausted(
          table->Absorb(offered, {.replace = replace}, nullptr).status()));
      EXPECT_TRUE(SameState(StateOf(*table), StateOfHours(0, 1)));
      EXPECT_LE(table->usage().bytes, bytes + bytes / 10);
    }
  }
  Must(table->Absorb(fragments, {.ignore_limits = true}, nullptr));
  EXPECT_TRUE(SameState(StateOf(*table), StateOfHours(0, 20)));
}

TEST_P(MemoryTest, GrowingSketchesLeaveLittleGarbage) {
  const auto table = NewTable(Grouped(10));
  std::vector<int64_t> groups;
  for (int64_t i = 0; i < 16'000; ++i) groups.push_back(i / 8);
  for (int64_t round = 0; round < 30; ++round) {
    AddKeys(*table, Sequence(round * 16'000, 16'000), groups);
  }
  EXPECT_EQ(table->usage().dense_cells, 2000);
  EXPECT_LT(table->usage().bytes, 2000 * 2048);
}

TEST_P(MemoryTest, AMillionGroupsOfTwoKeys) {
  constexpr int64_t kGroups = 1'000'000;
  constexpr int64_t kRows = 100'000;
  for (const LabelType type : {LabelType::kInt, LabelType::kString}) {
    const Schema schema{.key_type = KeyType::kInt, .dimensions = {{"group", type}}};
    auto table = NewTable(schema);
    for (int64_t first = 0; first < 2 * kGroups; first += kRows) {
      const std::vector<int64_t> groups = Sequence(first % kGroups, kRows);
      ColumnBuilder names(Column::Form::kString);
      if (type == LabelType::kString) {
        for (const int64_t group : groups) names.AddBytes("ad-" + std::to_string(group));
      }
      Must(table->Add({.keys = Column::Of(Sequence(first, kRows)),
                       .labels = {type == LabelType::kInt ? Column::Of(groups) : names.View()}}));
    }
    for (const char* how : {"ingested", "merged"}) {
      std::printf("%s labels, %s: %.1f bytes per group\n",
                  type == LabelType::kInt ? "int" : "string", how,
                  1.0 * engine_->budget().used() / kGroups);
      EXPECT_LE(engine_->budget().used(), 200 * kGroups);
      EXPECT_EQ(Must(engine_->Distribution(QueryOf<DistributionQuery>({table}, {"group"}))).bins[2],
                kGroups);
      if (how == std::string_view("merged")) break;
      const std::vector<Fragment> fragments = DumpOf(*table);
      table = NewTable(schema);
      Must(table->Absorb(fragments, {}, nullptr));
    }
  }
}

}  // namespace
}  // namespace headcount
