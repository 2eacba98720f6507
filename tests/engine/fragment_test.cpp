// Fragments as the log, snapshots and merges use them.
#include "tests/engine/events.h"

namespace headcount {
namespace {

using FragmentTest = EngineTest;
HEADCOUNT_ON_BOTH_BACKENDS(FragmentTest);

std::string Encoded(const Fragment& fragment) {
  Array<char> bytes;
  Encode(fragment, bytes);
  return {bytes.begin(), bytes.end()};
}

// Through their stored form, as a restart does.
void Replay(Table& table, std::span<const Fragment> fragments) {
  for (const Fragment& fragment : fragments) {
    const Fragment decoded = Must(DecodeFragment(Encoded(fragment)));
    Must(table.Absorb({&decoded, 1}, {.absolute_totals = true, .ignore_limits = true}, nullptr));
  }
}

TEST_P(FragmentTest, ChangesRebuildTheStateHoweverOftenReplayed) {
  Random random(1);
  for (const Schema& schema : {Visits(4), Visits(8), Ungrouped(8), Ungrouped(14)}) {
    SCOPED_TRACE(testing::Message() << schema.key_words() << " words, p " << schema.precision);
    std::vector<Event> events = RandomVisits(random, 20'000, 6);
    for (Event& event : events) event.labels.resize(schema.dimensions.size());
    const auto table = NewTable(schema);
    std::vector<Fragment> log;
    std::vector<Fragment> snapshot;
    for (size_t at = 0, rows = 1; at < events.size(); at += rows, rows += rows / 2 + 1) {
      AddEvents(*table, std::span(events).subspan(at, std::min(rows, events.size() - at)), &log);
      if (at < events.size() / 3) snapshot = DumpOf(*table);
    }
    const State expected = ExpectedState(schema, events);

    const auto replica = NewTable(schema);
    for (int round = 0; round < 2; ++round) {
      Replay(*replica, log);
      EXPECT_TRUE(SameState(StateOf(*replica), expected)) << round;
    }
    const auto restarted = NewTable(schema);
    Replay(*restarted, snapshot);
    Replay(*restarted, std::span(log).subspan(3));
    EXPECT_TRUE(SameState(StateOf(*restarted), expected));
    EXPECT_EQ(restarted->usage().dense_cells, table->usage().dense_cells);
  }
}

TEST_P(FragmentTest, ChangesOfMergesWithLesserSketchesReplayToo) {
  Random random(2);
  const auto table = NewTable(Visits(10));
  const auto replica = NewTable(Visits(10));
  for (const int precision : {10, 12, 7, 10, 5}) {
    const auto source = NewTable(Visits(precision));
    AddEvents(*source, RandomVisits(random, 3000, 4));
    std::vector<Fragment> log;
    Must(table->Absorb(DumpOf(*source), {}, &log));
    AddEvents(*table, RandomVisits(random, 3000, 4), &log);
    Replay(*replica, log);
    ASSERT_TRUE(SameState(StateOf(*replica), StateOf(*table))) << precision;
  }
}

TEST_P(FragmentTest, AWarmSketchLogsLittle) {
  const auto table = NewTable(Ungrouped(12));
  AddKeys(*table, Sequence(0, 500'000));
  const std::vector<int64_t> keys = Sequence(500'000, 5000);
  const Batch batch{.keys = Column::Of(keys)};
  std::vector<Fragment> log;
  Must(table->AddInspected({&batch, 1}, nullptr, &log));
  EXPECT_LT(Encoded(log.at(0)).size(), 1000);
}

TEST_P(FragmentTest, LargeSketchesAreDumpedAFewMegabytesAtATime) {
  const auto table = NewTable(Grouped(18));
  AddKeys(*table, Sequence(0, 40'000), std::vector<int64_t>(40'000));
  const std::vector<Fragment> one = DumpOf(*table);
  for (int64_t group = 1; group < 40; ++group) {
    one.at(0).columns().key(0, 0) = group;
    Must(table->Absorb(one, {}, nullptr));
  }
  const std::vector<Fragment> dump = DumpOf(*table);
  EXPECT_GT(dump.size(), 1);
  const State state = StateOf(dump);
  EXPECT_EQ(state.size(), 40);
  for (const auto& [key, cell] : state) EXPECT_TRUE(cell == StateOf(one).begin()->second);
}

TEST_P(FragmentTest, ADumpShowsOneMomentWhileChangesGoOn) {
  const std::vector<int64_t> groups = Sequence(0, 150'000);
  const auto table = NewTable(Grouped());
  AddKeys(*table, groups, groups);
  const State before = StateOf(*table);
  std::vector<Fragment> dump;
  Must(table->Dump([&](Fragment fragment) {
    if (dump.empty()) {
      AddEvents(*table, std::vector<Event>{{-1, {1}}, {-1, {149'999}}, {-1, {-5}}});
      EXPECT_EQ(Must(table->Erase({{{"group", {0, 140'000}}}})), 2);
      Must(table->Compact());
    }
    dump.push_back(std::move(fragment));
    return absl::OkStatus();
  }));
  ASSERT_GT(dump.size(), 1);
  EXPECT_TRUE(SameState(StateOf(dump), before));
  EXPECT_EQ(table->usage().cells, 149'999);
}

TEST_P(FragmentTest, MergingAddsTotalsAndReplacingSwapsASelection) {
  Random random(3);
  std::vector<Event> first = RandomVisits(random, 4000, 4);
  std::vector<Event> second = RandomVisits(random, 4000, 4);
  const auto is_german = [](const Event& event) { return event.labels[0] == Label("de"); };
  std::erase_if(second, std::not_fn(is_german));
  const auto target = NewTable(Visits(7));
  const auto source = NewTable(Visits(7));
  AddEvents(*target, first);
  AddEvents(*source, second);

  std::vector<Event> all = first;
  all.insert(all.end(), second.begin(), second.end());
  EXPECT_EQ(Must(target->Absorb(DumpOf(*source), {}, nullptr)).written, source->usage().cells);
  EXPECT_TRUE(SameState(StateOf(*target), ExpectedState(Visits(7), all)));

  const Selection german{{{"country", {"de"}}}};
  EXPECT_GT(Must(target->Absorb(DumpOf(*source), {.replace = &german}, nullptr)).removed, 0);
  std::erase_if(first, is_german);
  first.insert(first.end(), second.begin(), second.end());
  EXPECT_TRUE(SameState(StateOf(*target), ExpectedState(Visits(7), first)));
}

TEST_P(FragmentTest, EveryTruncationIsRefusedAndNoChangedByteIsUnsafe) {
  Random random(4);
  const auto table = NewTable(Visits(4));
  AddEvents(*table, RandomVisits(random, 25, 1));
  ASSERT_GT(table->usage().dense_cells, 0);
  const std::string bytes = Encoded(DumpOf(*table).at(0));
  EXPECT_EQ(Encoded(Must(DecodeFragment(bytes))), bytes);
  EXPECT_FALSE(DecodeFragment(bytes + '\0').ok());

  for (size_t at = 0; at < bytes.size(); ++at) {
    EXPECT_TRUE(absl::IsDataLoss(DecodeFragment(bytes.substr(0, at)).status())) << at;
    std::string changed = bytes;
    changed[at] = static_cast<char>(changed[at] ^ 1 << random.Below(8));
    const auto decoded = DecodeFragment(changed);
    if (!decoded.ok() || at % 4 != 0) continue;
    const auto target = NewTable(Visits(4));
    const bool absorbed = target->Absorb({&*decoded, 1}, {}, nullptr).ok();
    EXPECT_EQ(target->usage().cells, absorbed ? decoded->cells : 0) << at;
    EXPECT_TRUE(engine_->Count(QueryOf({target}, {"country"})).ok()) << at;
  }
}

TEST_P(FragmentTest, UnsuitableFragmentsChangeNothing) {
  const auto table = NewTable(Grouped());
  AddKeys(*table, Sequence(0, 2), Sequence(0, 2));
  const State before = StateOf(*table);
  const Fragment good = DumpOf(*table).at(0);
  Fragment repeating = good;
  repeating.columns().key(0, 0) = repeating.columns().key(1, 0);
  const Selection everything;
  const auto refuses = [&](const std::vector<Fragment>& fragments, const Selection* replace,
                           std::string_view message) {
    return Refused(table->Absorb(fragments, {.replace = replace}, nullptr).status(),
                   absl::StatusCode::kInvalidArgument, message);
  };
  EXPECT_TRUE(refuses({good, Fragment::Shaped(Visits(8), 0)}, nullptr, "does not suit"));
  EXPECT_TRUE(refuses({repeating}, nullptr, "a cell twice"));
  EXPECT_TRUE(refuses({good, repeating}, nullptr, "a cell twice"));
  EXPECT_TRUE(refuses({repeating}, &everything, "a cell twice"));
  EXPECT_TRUE(SameState(StateOf(*table), before));
}

}  // namespace
}  // namespace headcount
