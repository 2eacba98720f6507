// Segments in files: their bytes, the cache, damage, and data far larger than memory.
#include "engine/segment/compaction.h"
#include "tests/engine/events.h"
#include "tests/rounds.h"
#include "tests/segment_bytes.h"

namespace headcount {
namespace {

constexpr int64_t kDay = 24 * kHour;

class SegmentTest : public EngineTest {
 protected:
  static Segments Write(Table& table, const History& inputs, SegmentBytes& file) {
    return Must(table.WriteSegments(table.OwnCells(std::make_shared<History>(inputs)),
                                    {PartitionSeconds(table.schema(), 0), &file}));
  }

  // Moves the hot table to the file.
  void Flush(Table& table) {
    table.Freeze();
    History inputs = *table.history();
    inputs.segments.clear();
    const Segments outputs = Write(table, inputs, *file_);
    table.ChangeHistory([&](History& history) { ASSERT_TRUE(history.Replace(inputs, outputs)); });
  }

  // The same segments, with nothing cached.
  std::shared_ptr<Table> Reopened(const Table& table) {
    auto reopened = NewTable(table.schema());
    for (const auto& segment : table.history()->segments) {
      Must(reopened->Replace(nullptr, {Must(reopened->OpenSegment(segment.item->place))}));
    }
    return reopened;
  }

  std::shared_ptr<SegmentBytes> file_ = std::make_shared<SegmentBytes>();
};
HEADCOUNT_ON_BOTH_BACKENDS(SegmentTest);

// Long labels that share their starts, and end at every length.
std::vector<Event> ManyLabels(Random& random, size_t count) {
  std::vector<Event> events = RandomVisits(random, count, 60);
  for (Event& event : events) {
    if (random.OneIn(3)) continue;
    const int64_t page = random.Below(static_cast<int64_t>(count) / 4);
    event.labels[0] =
        std::string(page % 61, '/') + std::string(page % 3, '\0') + std::to_string(page);
  }
  return events;
}

// Both limits give the least size of block.
TEST_P(SegmentTest, TheBytesDependOnTheCellsAndTheSizeOfBlocksAlone) {
  Random random(1);
  const std::vector<Event> events = ManyLabels(random, 90'000);
  const auto reference = Must(Engine::Open({Backend::kCpu, 32 * kMiB}));
  const auto whole = Must(reference->NewTable(Visits(8)));
  AddEvents(*whole, events);
  whole->Freeze();
  const auto expected = std::make_shared<SegmentBytes>();
  ASSERT_GT(Write(*whole, *whole->history(), *expected).at(1)->blocks.size(), 1);

  Reopen(16 * kMiB);
  const auto table = NewTable(Visits(8));
  for (size_t first = 0; first < events.size(); first += 6000) {
    AddEvents(*table, std::span(events).subspan(first, 6000));
    Flush(*table);
  }
  const auto compacted = std::make_shared<SegmentBytes>();
  Write(*table, *table->history(), *compacted);
  EXPECT_TRUE(compacted->bytes == expected->bytes);
  EXPECT_TRUE(SameState(StateOf(*Reopened(*table)), ExpectedState(Visits(8), events)));
}

TEST_P(SegmentTest, RowsThatAreWrittenStraightGiveTheBytesOfAFlush) {
  Random random(2);
  for (int round = 0; round < Rounds(24); ++round) {
    Schema schema = Visits(round % 2 == 0 ? 4 : 11);
    if (round % 3 == 1) schema.window_seconds = 0;
    if (round % 4 == 2) schema.value_decimals.reset();
    const std::vector<Event> events = ManyLabels(random, round == 20 ? 60'000 : 4 << round % 12);
    const std::span all(events);
    const size_t cut = random.Below(events.size());
    const EventBatch none(schema, {});
    const EventBatch first(schema, all.first(cut), Column::Form::kString);
    const EventBatch second(schema, all.subspan(cut));
    std::vector<Batch> batches = {none.batch, first.batch, second.batch};
    for (Batch& batch : batches) {
      if (round % 5 == 0) batch.oldest = round == 5 ? 1000 * kHour : -3 * kHour;
      if (round % 7 == 0) batch.newest = 20 * kHour;
    }

    const auto table = NewTable(schema);
    if (schema.windowed() && round % 4 == 3) {
      auto windows = std::make_shared<Windows>(kHour);
      windows->Widen({Period::Unit::kDay, 1}, absl::FixedTimeZone(5 * kHour), {-2 * kDay, 0});
      table->ChangeHistory([&](History& history) { history.windows = windows; });
    }
    const auto straight = std::make_shared<SegmentBytes>();
    const Segments written =
        Must(table->WriteRows(batches, nullptr, {PartitionSeconds(schema, 0), straight.get()}));
    EXPECT_EQ(table->usage().cells, 0);
    Must(table->AddInspected(batches, nullptr, nullptr));
    table->Freeze();
    const auto flushed = std::make_shared<SegmentBytes>();
    const Segments expected = Write(*table, *table->history(), *flushed);
    ASSERT_TRUE(straight->bytes == flushed->bytes) << "round " << round;
    ASSERT_EQ(written.size(), expected.size());
    for (size_t i = 0; i < written.size(); ++i) {
      EXPECT_EQ(written[i]->place.windows, expected[i]->place.windows);
    }
  }
}

TEST_P(SegmentTest, EveryQueryWorksOnFarMoreThanMemory) {
  constexpr int64_t kGroups = 300'000;
  constexpr int64_t kRounds = 120;
  constexpr int64_t kRows = 25'000;
  Reopen(8 * kMiB);
  const auto table = NewTable(Grouped());
  for (int64_t round = 0; round < kRounds; ++round) {
    const std::vector<int64_t> keys = Sequence(round * kRows, kRows);
    std::vector<int64_t> groups(kRows);
    for (int64_t i = 0; i < kRows; ++i) groups[i] = keys[i] * 7919 % kGroups;
    AddKeys(*table, keys, groups);
    Flush(*table);
  }
  ASSERT_GT(table->usage().disk_bytes, 24 * kMiB);
  EXPECT_TRUE(Covers(Total({table}).count, kRounds * kRows));

  auto distribution = QueryOf<DistributionQuery>({table}, {"group"});
  distribution.quantiles = {0, 1};
  const DistributionResult spread = Must(engine_->Distribution(distribution));
  EXPECT_EQ(spread.groups, kGroups);
  EXPECT_EQ(spread.quantiles, (std::vector<uint64_t>{10, 10}));

  AddKeys(*table, std::vector<int64_t>{-1, -2, -3}, std::vector<int64_t>{250'000, 250'000, 9});
  auto top = QueryOf({table}, {"group"});
  top.top = 3;
  const CountResult best = Must(engine_->Count(top));
  EXPECT_EQ(std::vector(best.keys.begin(), best.keys.end()), (std::vector<int64_t>{250'000, 9, 0}));
  EXPECT_EQ(best.rows[0].count, Exactly(12));
  EXPECT_EQ(Must(table->CountCells({{{"group", {5}, true}}})), kGroups - 1);
  EXPECT_LE(engine_->budget().used(), 8 * kMiB);
}

TEST_P(SegmentTest, AGroupWithManyTokensButFewKeysStaysExact) {
  const auto table = NewTable(Grouped());
  for (const int64_t distinct : {2048, 2049}) {
    for (int round = 0; round < 5; ++round) {
      const std::vector<int64_t> keys = Sequence(round % 2 * (distinct - 1500), 1500);
      AddKeys(*table, keys, std::vector<int64_t>(keys.size(), distinct));
      Flush(*table);
    }
  }
  const CountResult result = Must(engine_->Count(QueryOf({table}, {"group"})));
  EXPECT_EQ(result.rows.at(0).count, Exactly(2048));
  EXPECT_FALSE(result.rows.at(1).count.exact);
}

TEST_P(SegmentTest, BoundsSkipBlocksAndTheCacheSparesReads) {
  const auto written = NewTable(Grouped());
  AddKeys(*written, Sequence(0, 200'000), Sequence(0, 200'000));
  Flush(*written);
  const auto table = Reopened(*written);
  auto query = QueryOf({table});
  query.side.selection.where = {{"group", {123'456}}};
  file_->bytes_read = 0;
  EXPECT_EQ(Must(engine_->Count(query)).rows.at(0).count, Exactly(1));
  EXPECT_LT(file_->bytes_read, file_->bytes.size() / 10);
  Total({table});
  const uint64_t read = file_->bytes_read;
  EXPECT_EQ(Total({table}).totals.events, 200'000);
  EXPECT_EQ(file_->bytes_read, read);

  table->SetMemoryLimit(kMiB / 2);
  EXPECT_EQ(Total({table}).totals.events, 200'000);
  EXPECT_LE(table->usage().bytes, kMiB / 2);
}

TEST_P(SegmentTest, DamageFailsTheQueriesThatNeedItAndNamesTheFile) {
  Random random(2);
  const auto written = NewTable(Visits(6));
  AddEvents(*written, RandomVisits(random, 300, 4));
  Flush(*written);
  const SegmentPlace place = written->history()->segments.back().item->place;
  for (size_t at = 0; at < place.bytes; at += 1 + place.bytes / 150) {
    file_->bytes[place.offset + at] ^= 0x04;
    const auto table = NewTable(Visits(6));
    const auto segment = table->OpenSegment(place);
    absl::Status status = segment.status();
    if (segment.ok()) {
      Must(table->Replace(nullptr, {*segment}));
      auto query = QueryOf({table});
      status = engine_->Count(query).status();
      query.side.selection.range.start = kDay;
      EXPECT_TRUE(engine_->Count(query).ok());
    }
    EXPECT_TRUE(Refused(status, absl::StatusCode::kDataLoss, "the-file")) << at;
    file_->bytes[place.offset + at] ^= 0x04;
  }
}

TEST_P(SegmentTest, ATombstoneHidesOnlyWhatCameBeforeIt) {
  const auto table = NewTable(Grouped());
  const auto add = [&](int64_t key) { AddKeys(*table, std::vector{key, key}, Sequence(0, 2)); };
  add(1);
  Flush(*table);
  add(2);
  table->Freeze();
  add(3);
  // A compaction reads before the delete, and is published after it.
  const History inputs = *table->history();
  const Segments outputs = Write(*table, inputs, *file_);
  const Selection first{{{"group", {0}}}};
  EXPECT_EQ(Must(table->CountCells(first)), 1);
  Must(table->Replace(&first, {}));
  add(4);
  table->ChangeHistory([&](History& history) { ASSERT_TRUE(history.Replace(inputs, outputs)); });
  for (const bool compacts : {false, true}) {
    if (compacts) Must(table->Compact());
    const CountResult result = Must(engine_->Count(QueryOf({table}, {"group"})));
    EXPECT_EQ(result.rows.at(0).count, Exactly(1));
    EXPECT_EQ(result.rows.at(1).count, Exactly(4));
    EXPECT_EQ(table->history()->tombstones.empty(), compacts);
  }
}

TEST_P(SegmentTest, CompactionKeepsSegmentsFewAndRewritesLittle) {
  constexpr int64_t kRows = 10'000;
  constexpr int kFlushes = 64;
  const auto table = NewTable(Grouped());
  for (int64_t flush = 0; flush < kFlushes; ++flush) {
    AddKeys(*table, Sequence(flush * kRows, kRows), Sequence(flush * kRows, kRows));
    Flush(*table);
    for (const History& inputs : PlanCompactions(*table->history(), {})) {
      const Segments outputs = Write(*table, inputs, *file_);
      table->ChangeHistory([&](History& history) { history.Replace(inputs, outputs); });
    }
    ASSERT_LE(table->usage().segments, 10);
  }
  EXPECT_LT(file_->bytes.size(), 5 * table->usage().disk_bytes);
  EXPECT_EQ(table->usage().cells, kFlushes * kRows);
}

TEST(Partitions, AreWholeWindowsOfAboutADay) {
  EXPECT_EQ(PartitionSeconds({}, 0), 0);
  EXPECT_EQ(PartitionSeconds({.window_seconds = 7 * kHour}, 0), 21 * kHour);
  EXPECT_EQ(PartitionSeconds({.window_seconds = 7 * kDay}, 0), 7 * kDay);
  EXPECT_EQ(PartitionSeconds({.window_seconds = kHour}, kDay), 6 * kHour);
  EXPECT_EQ(PartitionSeconds({.window_seconds = kHour}, kHour), kHour);
}

// The limit is far above what the device has.
TEST_P(SegmentTest, RunningOutOfDeviceMemoryRefusesTheCall) {
  if (GetParam() != Backend::kCuda) GTEST_SKIP() << "only a GPU can run out without harm";
  Reopen(uint64_t{1} << 50);
  constexpr int64_t kKeys = 32'769;
  constexpr int64_t kGroups = 100;
  const auto source = NewTable(Grouped(18));
  for (int64_t group = 0; group < kGroups; ++group) {
    AddKeys(*source, Sequence(0, kKeys), std::vector<int64_t>(kKeys, group));
  }
  const std::vector<Fragment> dump = DumpOf(*source);
  std::vector<std::shared_ptr<Table>> hogs;
  absl::Status status;
  while (status.ok()) {
    status = hogs.emplace_back(NewTable(Grouped(18)))->Absorb(dump, {}, nullptr).status();
  }
  EXPECT_TRUE(Refused(status, absl::StatusCode::kResourceExhausted, "out of memory"));
  EXPECT_EQ(hogs.back()->usage().cells, 0);
  uint64_t events = kKeys * kGroups;
  for (int64_t round = 1; round < 10'000; ++round) {
    const std::vector<int64_t> keys = Sequence(round << 20, 1 << 18);
    const Batch batch{.keys = Column::Of(keys), .labels = {Column::Of(keys)}};
    std::vector<Fragment> changes;
    if (status = source->AddInspected({&batch, 1}, nullptr, &changes); !status.ok()) break;
    events += keys.size();
  }
  EXPECT_TRUE(Refused(status, absl::StatusCode::kResourceExhausted, "out of memory"));
  hogs.clear();
  EXPECT_EQ(Total({source}).totals.events, events);
}

}  // namespace
}  // namespace headcount
