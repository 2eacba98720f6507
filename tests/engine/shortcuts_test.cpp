// A query's shortcuts must not change its answer: ruling out rows by their totals, taking a stretch
// of a block's cells as one, finding groups in the order of the cells, and hashing a long list.
#include <algorithm>

#include "tests/engine/events.h"

namespace headcount {
namespace {

constexpr int64_t kDay = 24 * kHour;

using ShortcutsTest = EngineTest;
HEADCOUNT_ON_BOTH_BACKENDS(ShortcutsTest);

struct Line {
  uint32_t step;
  std::vector<Label> group;
  Estimate count;
  Totals totals;

  bool operator==(const Line&) const = default;
};

std::vector<Line> LinesOf(const CountResult& result) {
  std::vector<Line> lines;
  for (size_t i = 0; i < result.rows.size(); ++i) {
    const CountRow& row = result.rows[i];
    Line& line = lines.emplace_back(Line{row.step, {}, row.count, row.totals});
    for (size_t d = 0; d < result.by.size(); ++d) line.group.push_back(Owned(result.LabelOf(i, d)));
  }
  return lines;
}

// The values are never negative.
std::vector<Line> Chosen(std::vector<Line> all, const CountQuery& query) {
  std::erase_if(all, [&](const Line& line) { return line.count.distinct < query.at_least; });
  if (query.top == 0) return all;
  std::ranges::stable_sort(all, {}, [&](const Line& line) {
    const uint64_t measures[] = {line.count.distinct, line.totals.events,
                                 line.totals.has_value() ? line.totals.sum_low + 1 : 0};
    return std::pair(line.step, ~measures[static_cast<int>(query.measure)]);
  });
  std::vector<Line> chosen;
  for (size_t i = 0; i < all.size(); ++i) {
    if (i < query.top || all[i - query.top].step != all[i].step) chosen.push_back(all[i]);
  }
  return chosen;
}

TEST_P(ShortcutsTest, TheTopIsTheHeadOfTheWholeAnswer) {
  Random random(1);
  std::vector<Event> events;
  for (int64_t campaign = 0; campaign < 400; ++campaign) {
    // Most of the busiest have the fewest keys, and many tie.
    const bool is_robot = random.OneIn(4);
    const int64_t keys = is_robot ? 1 + random.Below(3) : 1 + random.Below(12) * random.Below(12);
    for (int64_t i = is_robot ? 400 : keys + random.Below(3); i > 0; --i) {
      events.push_back({i % keys, {"us", campaign}, random.Below(3) * kDay, random.Below(4)});
    }
  }
  const auto table = NewTable(Visits(8));
  AddEvents(*table, std::span(events).first(events.size() / 2));
  Must(table->Compact());
  AddEvents(*table, std::span(events).subspan(events.size() / 2));

  // An import has keys and no events.
  const auto source = NewTable(Visits(8));
  events.clear();
  for (int64_t key = 0; key < 500; ++key) events.push_back({key, {"us", 1000}, 0});
  AddEvents(*source, events);
  const std::vector<Fragment> imported = DumpOf(*source);
  Cell cell{imported.at(0).columns().Get(0).sketch, {}};
  cell.sketch.flags |= Sketch::kImported;
  imported[0].columns().Set(0, cell);
  Must(table->Absorb(imported, {}, nullptr));

  for (const bool by_day : {false, true}) {
    CountQuery query = QueryOf({table}, {"campaign"});
    if (by_day) query.stepping.every = {Period::Unit::kDay, 1};
    const std::vector<Line> all = LinesOf(Must(engine_->Count(query)));
    for (const Measure measure : {Measure::kDistinct, Measure::kEvents, Measure::kSum}) {
      for (const uint32_t top : {0, 1, 7, 40}) {
        for (const uint64_t at_least : {0, 2, 30, 400}) {
          query.measure = measure;
          query.top = top;
          query.at_least = at_least;
          EXPECT_TRUE(LinesOf(Must(engine_->Count(query))) == Chosen(all, query))
              << by_day << " " << static_cast<int>(measure) << " " << top << " " << at_least;
        }
      }
    }
  }
}

TEST_P(ShortcutsTest, BlocksAnswerAsTheHotTableDoes) {
  // Each country fills whole tiles, or a few cells of one.
  Random random(2);
  std::vector<Event> events;
  for (int i = 0; i < 60'000; ++i) {
    const int64_t country = random.Below(1 + random.Below(1 + random.Below(40)));
    events.push_back({random.OneIn(500) ? Label() : random.Below(5000),
                      {"c" + std::to_string(country), random.Below(1 + random.Below(300))},
                      random.Below(48) * kHour,
                      random.OneIn(2000) ? std::nullopt : std::optional(random.Below(99) - 9)});
  }
  for (int64_t key = 0; key < 700; ++key) events.push_back({key, {"c0", 5}, kHour, key});
  const auto hot = NewTable(Visits(12));
  const auto blocks = NewTable(Visits(12));
  AddEvents(*hot, events);
  AddEvents(*blocks, events);
  Must(blocks->Compact());

  const Selection selections[] = {{},
                                  {{{"country", {"c0", "c7"}}}},
                                  {{{"campaign", {0, 1, 200}, true}}},
                                  {.range = {5 * kHour, 41 * kHour}}};
  const Selection deleted{{{"campaign", {3}}}, {2 * kHour, 30 * kHour}};
  for (const bool has_tombstone : {false, true}) {
    if (has_tombstone) Must(hot->Replace(&deleted, {}));
    if (has_tombstone) Must(blocks->Replace(&deleted, {}));
    for (const auto& by : std::vector<std::vector<std::string>>{{}, {"country"}, {"campaign"}}) {
      for (const Selection& selection : selections) {
        for (const int64_t step : {int64_t{0}, 7 * kHour, kDay}) {
          CountQuery query = QueryOf({hot}, by);
          query.side.selection = selection;
          if (step > 0) query.stepping.every = {Period::Unit::kSecond, step};
          const std::vector<Line> expected = LinesOf(Must(engine_->Count(query)));
          query.side.sources = {{blocks}};
          EXPECT_TRUE(LinesOf(Must(engine_->Count(query))) == expected)
              << has_tombstone << " " << by.size() << " " << &selection - selections << " " << step;
        }
      }
    }
  }
}

TEST_P(ShortcutsTest, ManyGroupsThatTieComeInOrderOfLabel) {
  constexpr int64_t kGroups = 200'000;  // They would fill the first table that is tried.
  const auto country = [](int64_t number) { return "c" + std::to_string(100'000 + number); };
  std::vector<Event> events;
  for (int64_t i = 0; i < kGroups; ++i) events.push_back({i, {country(i * 11 % kGroups), 1}, 0});
  const auto table = NewTable(Visits(8));
  for (const bool is_compacted : {false, true}) {
    is_compacted ? Must(table->Compact()) : AddEvents(*table, events);
    CountQuery query = QueryOf({table}, {"country"});
    const std::vector<Line> all = LinesOf(Must(engine_->Count(query)));
    ASSERT_EQ(all.size(), kGroups);
    for (int64_t i = 0; i < kGroups; ++i) {
      ASSERT_EQ(all[i].group, std::vector<Label>{country(i)});
      ASSERT_EQ(all[i].count.distinct, 1);
    }
    query.top = 5;
    EXPECT_TRUE(LinesOf(Must(engine_->Count(query))) == Chosen(all, query));
  }
}

TEST_P(ShortcutsTest, ALongListOfStringsSelectsWhatItNames) {
  std::vector<Event> events = {{0, {Label(), 1}, 0}};
  for (int64_t i = 1; i < 300; ++i) events.push_back({i, {"c" + std::to_string(i), 1}, 0});
  std::vector<Label> named = {"absent"};
  for (int i = 3; i < 300; i += 3) named.emplace_back("c" + std::to_string(i));
  const auto table = NewTable(Visits(12));
  const auto count = [&](bool names_null, bool excludes) {
    CountQuery query = QueryOf({table}, {});
    query.side.selection = {{{"country", named, excludes}}};
    if (names_null) query.side.selection.where[0].labels.emplace_back();
    return Must(engine_->Count(query)).rows.at(0).count.distinct;
  };
  for (const bool is_compacted : {false, true}) {
    is_compacted ? Must(table->Compact()) : AddEvents(*table, events);
    EXPECT_EQ(count(false, false), 99);
    EXPECT_EQ(count(true, false), 100);
    EXPECT_EQ(count(false, true), 201);
    EXPECT_EQ(count(true, true), 200);
  }
}

}  // namespace
}  // namespace headcount
