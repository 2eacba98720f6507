// The state of a table depends only on its events. Each back end is held against the same plain
// model, and so against the other.
#include <deque>

#include "client/workload/workload.h"
#include "engine/cpu/device.h"
#include "tests/engine/events.h"

namespace headcount {
namespace {

using IngestTest = EngineTest;
HEADCOUNT_ON_BOTH_BACKENDS(IngestTest);

std::vector<Event> EventsOf(std::span<const int64_t> keys) {
  std::vector<Event> events;
  for (const int64_t key : keys) events.push_back({key});
  return events;
}

// Copies a batch's columns into staging memory, at odd addresses as a network message has them.
void Stage(Batch& batch, Staging& staging, size_t& used) {
  const auto move = [&](const char*& bytes, size_t length) {
    if (bytes == nullptr) return;
    used |= 1;
    ASSERT_LE(used + length, staging.memory().size());
    bytes = static_cast<char*>(std::memcpy(staging.memory().data() + used, bytes, length));
    used += length;
  };
  std::vector<Column*> columns = {&batch.keys, &batch.times, &batch.values};
  for (Column& column : batch.labels) columns.push_back(&column);
  for (Column* column : columns) {
    move(column->fixed, column->rows * column->width());
    move(column->present, (column->rows + 7) / 8);
    move(column->offsets, (column->entries + 1) * 4);
    move(column->data, column->data_bytes);
  }
}

// In batches of any size from 0 up, a few to a call.
void AddInPieces(Table& table, std::span<const Event> events, Random& random, Staging* staging) {
  while (!events.empty()) {
    std::deque<EventBatch> owners;
    std::vector<Batch> batches;
    size_t used = 0;
    for (int64_t left = 1 + random.Below(4); left > 0; --left) {
      const size_t rows = std::min<size_t>(events.size(), random.Below(1 << random.Below(14)));
      const auto form = random.OneIn(2) ? Column::Form::kString : Column::Form::kDictionary;
      batches.push_back(owners.emplace_back(table.schema(), events.first(rows), form).batch);
      events = events.subspan(rows);
      if (staging != nullptr && !random.OneIn(4)) Stage(batches.back(), *staging, used);
      Must(Inspect(table.schema(), batches.back()));
    }
    if (staging != nullptr) staging->Send(used);
    Must(table.AddInspected(batches, staging, nullptr));
    if (staging != nullptr) staging->Wait();
  }
}

TEST_P(IngestTest, OrderBatchingAndStagingChangeNothing) {
  Random random(1);
  const auto staging = Must(engine_->NewStaging(4 * kMiB));
  for (const KeyType type : {KeyType::kInt, KeyType::kString, KeyType::kUuid}) {
    for (const Schema& schema : {Visits(8, type), Schema{.key_type = type, .precision = 10}}) {
      SCOPED_TRACE(testing::Message() << Name(type) << " keys, " << schema.key_words() << " words");
      std::vector<Event> events = RandomVisits(random, 20'000, 12, type);
      for (Event& event : events) event.labels.resize(schema.dimensions.size());
      const State expected = ExpectedState(schema, events);

      const auto whole = NewTable(schema);
      AddEvents(*whole, events);
      EXPECT_TRUE(SameState(StateOf(*whole), expected));
      for (Staging* through : {staging.get(), static_cast<Staging*>(nullptr)}) {
        random.Shuffle(events);
        const auto pieces = NewTable(schema);
        AddInPieces(*pieces, events, random, through);
        EXPECT_TRUE(SameState(StateOf(*pieces), expected));
      }
    }
  }
}

TEST_P(IngestTest, RepeatedEventsChangeOnlyTotals) {
  Random random(2);
  const std::vector<Event> events = RandomVisits(random, 10'000, 6);
  const auto table = NewTable(Visits(8));
  AddEvents(*table, events);
  AddInPieces(*table, events, random, nullptr);
  State expected = ExpectedState(Visits(8), events);
  for (auto& [key, cell] : expected) cell.totals = cell.totals + cell.totals;
  EXPECT_TRUE(SameState(StateOf(*table), expected));
}

TEST_P(IngestTest, EveryPrecisionAndAwkwardBatchSize) {
  for (int precision = kMinPrecision; precision <= kMaxPrecision; ++precision) {
    SCOPED_TRACE(precision);
    const auto table = NewTable(Ungrouped(precision));
    std::vector<int64_t> all;
    for (const size_t rows : {0, 1, 31, 33, 257, 4097, 70'001}) {
      const std::vector<int64_t> keys = Sequence(std::ssize(all), rows);
      AddKeys(*table, keys);
      all.insert(all.end(), keys.begin(), keys.end());
      ASSERT_TRUE(SameState(StateOf(*table), ExpectedState(table->schema(), EventsOf(all))))
          << rows;
    }
  }
}

// Enough keys that the sieve of the single-cell path dismisses most of them.
TEST_P(IngestTest, OneHotCellEqualsTheSameKeysAsAGroup) {
  constexpr size_t kRows = (1 << 20) + 1;
  const std::vector<int64_t> zeros(kRows);
  for (const int precision : {4, 14, 18}) {
    const auto alone = NewTable(Ungrouped(precision));
    const auto grouped = NewTable(Grouped(precision));
    for (const int64_t first : {0, 1 << 21}) {
      AddKeys(*alone, Sequence(first, kRows));
      AddKeys(*grouped, Sequence(first, kRows), zeros);
      EXPECT_TRUE(StateOf(*alone).begin()->second == StateOf(*grouped).begin()->second)
          << precision;
    }
  }
}

TEST_P(IngestTest, AHundredThousandCellsInOneBatch) {
  std::vector<int64_t> groups(300'001);
  Workload{Workload::Shape::kUniform, 100'000, 3}.Fill(0, groups);
  const std::vector<int64_t> keys = Sequence(0, groups.size());
  std::vector<Event> events;
  for (size_t i = 0; i < keys.size(); ++i) events.push_back({keys[i], {groups[i]}});
  const auto table = NewTable(Grouped(5));
  AddKeys(*table, keys, groups);
  EXPECT_TRUE(SameState(StateOf(*table), ExpectedState(table->schema(), events)));
}

TEST_P(IngestTest, FewKeysInManyRowsStaySparse) {
  for (const uint64_t distinct : {1, 2047, 2048, 2049}) {
    std::vector<int64_t> keys(50'000);
    for (size_t i = 0; i < keys.size(); ++i) keys[i] = static_cast<int64_t>(i % distinct);
    const auto table = NewTable(Ungrouped());
    AddKeys(*table, keys);
    EXPECT_TRUE(SameState(StateOf(*table), ExpectedState(Ungrouped(), EventsOf(keys)))) << distinct;
    EXPECT_EQ(table->usage().dense_cells, distinct > 2048 ? 1 : 0);
  }
}

TEST_P(IngestTest, RowsWithoutATimeGetTheirBatchsOwn) {
  Schema schema = Ungrouped(8);
  schema.window_seconds = 60;
  const std::vector<int64_t> keys = Sequence(0, 3000);
  const Batch batches[] = {{.keys = Column::Of(keys), .now = -1},
                           {.keys = Column::Of(keys), .now = 119}};
  std::vector<Event> events;
  for (const int64_t key : keys) events.insert(events.end(), {{key, {}, -1}, {key, {}, 119}});

  const auto together = NewTable(schema);
  Must(together->AddInspected(batches, nullptr, nullptr));
  EXPECT_TRUE(SameState(StateOf(*together), ExpectedState(schema, events)));
  const auto apart = NewTable(schema);
  for (const Batch& batch : batches) Must(apart->Add(batch));
  EXPECT_TRUE(SameState(StateOf(*apart), ExpectedState(schema, events)));
}

TEST_P(IngestTest, NarrowDictionaryIndexes) {
  const Schema schema{.key_type = KeyType::kInt, .dimensions = {{"name"}}};
  const std::vector<int64_t> keys = {1, 2, 3};
  const uint32_t offsets[] = {0, 1, 1, 3};
  const std::vector<Event> events = {{1, {"bc"}}, {2, {Label()}}, {3, {"a"}}};
  for (const auto& [width, indexes] : {std::pair<uint8_t, const char*>{1, "\2\1\0"},
                                       std::pair<uint8_t, const char*>{2, "\2\0\1\0\0\0"}}) {
    const Column labels{Column::Form::kDictionary, width, 3, 3, 3, indexes,
                        Column::Bytes(offsets),    "abc"};
    const auto table = NewTable(schema);
    Must(table->Add({.keys = Column::Of(keys), .labels = {labels}}));
    EXPECT_TRUE(SameState(StateOf(*table), ExpectedState(schema, events)));
  }
}

// The cases below need memory that the test can write and the back end calls its own.
class CpuIngestTest : public EngineTest {
 protected:
  ~CpuIngestTest() override { on_cpu::VectorsInUse() = widest_; }

  const on_cpu::Vectors widest_ = on_cpu::VectorsInUse();
};
INSTANTIATE_TEST_SUITE_P(Cpu, CpuIngestTest, testing::Values(Backend::kCpu));

TEST_P(CpuIngestTest, EveryVectorWidthGivesTheSameStateAndAnswer) {
  std::vector<Estimate> answers;
  for (int level = 0; level <= static_cast<int>(widest_); ++level) {
    on_cpu::VectorsInUse() = static_cast<on_cpu::Vectors>(level);
    for (const KeyType type : {KeyType::kInt, KeyType::kString, KeyType::kUuid}) {
      Random random(4);
      std::vector<Event> events = RandomVisits(random, 10'000, 4, type);
      for (const Schema& schema : {Visits(7, type), Schema{.key_type = type, .precision = 7}}) {
        for (Event& event : events) event.labels.resize(schema.dimensions.size());
        const auto table = NewTable(schema);
        AddInPieces(*table, events, random, nullptr);
        EXPECT_TRUE(SameState(StateOf(*table), ExpectedState(schema, events))) << level;
        answers.push_back(Total({table}).count);
        EXPECT_EQ(answers.back(), answers[(answers.size() - 1) % 6]) << level;
      }
    }
  }
}

TEST_P(CpuIngestTest, ColumnsAlreadyOnTheDevice) {
  Schema schema = Visits(8, KeyType::kString);
  schema.dimensions.erase(schema.dimensions.begin());
  Random random(5);
  std::vector<Event> events = RandomVisits(random, 5000, 4, KeyType::kString);
  EventBatch with_text(Visits(8, KeyType::kString), events);
  with_text.batch.on_device = true;
  EXPECT_TRUE(Refused(Inspect(Visits(8, KeyType::kString), with_text.batch).status(),
                      absl::StatusCode::kInvalidArgument, "must be in host memory"));

  for (Event& event : events) event.labels.erase(event.labels.begin());
  EventBatch rows(schema, events);
  rows.batch.on_device = true;
  const auto table = NewTable(schema);
  Must(table->Add(rows.batch));
  EXPECT_TRUE(SameState(StateOf(*table), ExpectedState(schema, events)));
}

}  // namespace
}  // namespace headcount
