// A backfill skips the hot table, and is counted and kept like any other batches.
#include <fmt/format.h>

#include "server/catalog/snapshots.h"
#include "tests/server/cluster_rig.h"

namespace headcount::server {
namespace {

constexpr int kRows = 10'000;
constexpr int kBatches = 16;

// For the counter of kCreateTraced: each row has a site and a key of its own.
v1::Batch WideBatch(const v1::Producer& producer, int number, int label) {
  v1::Batch batch;
  batch.set_producer(producer.handle());
  batch.mutable_positions()->set_first(number);
  batch.mutable_positions()->set_end(number + 1);
  for (int row = 0; row < kRows; ++row) {
    batch.mutable_keys()->add_ints(number * kRows + row);
    (*batch.mutable_labels())["site"].add_ints(row);
    (*batch.mutable_labels())["batch"].add_ints(label);
  }
  return batch;
}

// One at a time. Gives how many were new.
int Backfill(Rig& rig, int first, int end) {
  const v1::Producer producer = rig.Open("visits", "backfill");
  int fresh = 0;
  for (int number = first; number < end; ++number) {
    const v1::Ack ack = rig.Send(WideBatch(producer, number, number)).get().value();
    EXPECT_EQ(ack.code(), 0) << ack.message();
    fresh += ack.repeat() ? 0 : 1;
  }
  return fresh;
}

TableUsage UsageOf(Catalog& catalog) { return Checked(catalog.Find("visits"))->table->usage(); }

// Every site has had so many keys, once each.
void ExpectBatches(Rig& rig, int batches) {
  std::string expected;
  for (int site = 0; site < kRows; ++site) expected += fmt::format("{0},{1},{1},\n", site, batches);
  EXPECT_TRUE(rig.Count("visits", {"site"}) == expected) << rig.Count("visits");
}

TEST(Bypass, IsOnlyForRowsThatMakeNewCells) {
  Rig rig(nullptr);
  ASSERT_TRUE(rig.Change(kCreateTraced).ok());
  const v1::Producer producer = rig.Open("visits", "repeats");
  for (int number = 0; number < 8; ++number) {
    ASSERT_EQ(rig.Send(WideBatch(producer, number, number % 2 - 2)).get()->code(), 0);
  }
  EXPECT_EQ(UsageOf(rig.catalog()).segments, 0);
  Backfill(rig, 8, kBatches);
  EXPECT_EQ(UsageOf(rig.catalog()).segments, 7);
  ExpectBatches(rig, kBatches);
}

TEST(Bypass, IsNotForAStreamWhoseCellsFitInTheHotTable) {
  Rig rig(nullptr);
  ASSERT_TRUE(rig.Change(kCreateTraced).ok());
  const v1::Producer producer = rig.Open("visits", "steady");
  std::mt19937_64 random(1);
  for (int number = 0; number < kBatches; ++number) {
    v1::Batch batch = WideBatch(producer, number, 0);
    for (int64_t& site : *(*batch.mutable_labels())["site"].mutable_ints()) {
      site = static_cast<int64_t>(random() % 70'000);
    }
    ASSERT_EQ(rig.Send(batch).get()->code(), 0);
  }
  EXPECT_EQ(UsageOf(rig.catalog()).segments, 0);
}

TEST(Bypass, StopsWhileCompactionIsFarBehind) {
  Rig rig(FakeDisk::With());
  ASSERT_TRUE(rig.Change(kCreateTraced).ok());
  Backfill(rig, 0, 56);
  EXPECT_EQ(UsageOf(rig.catalog()).segments, 48);
  ExpectBatches(rig, 56);
}

TEST(Bypass, APowerCutLosesNothingAndARerunDoublesNothing) {
  std::mt19937_64 random(1);
  for (int round = 0; round < Rounds(6); ++round) {
    const auto disk = FakeDisk::With();
    const int acknowledged = 4 + static_cast<int>(random() % (kBatches - 4));
    FakeDisk::Files left;
    {
      Rig rig(disk);
      ASSERT_TRUE(rig.Change(kCreateTraced).ok());
      Backfill(rig, 0, acknowledged);
      ASSERT_GT(UsageOf(rig.catalog()).segments, 0);
      // The log still names the segments that these replace.
      if (round % 3 > 0) rig.compactor().Tick(nullptr);
      ASSERT_TRUE(round % 3 < 2 || TakeSnapshot(rig.catalog(), nullptr).ok());
      rig.catalog().Sweep();
      auto late = rig.Send(WideBatch(rig.Open("visits", "backfill"), acknowledged, acknowledged));
      late.wait_for(std::chrono::microseconds(random() % 3000));
      left = disk->AfterPowerCut(random);
    }
    Rig rig(FakeDisk::With(left));
    EXPECT_EQ(Backfill(rig, 0, acknowledged), 0);
    Backfill(rig, acknowledged, kBatches);
    ExpectBatches(rig, kBatches);
  }
}

TEST(Bypass, ADeleteHidesOnlyWhatCameBeforeIt) {
  const auto disk = FakeDisk::With();
  Rig rig(disk);
  ASSERT_TRUE(rig.Change(kCreateTraced).ok());
  Backfill(rig, 0, 6);
  ASSERT_TRUE(rig.Change(R"(erase { counter: "visits" selection { where {
    dimension: "site" labels { number: -1 } exclude: true } } })")
                  .ok());
  Backfill(rig, 6, 9);
  ExpectBatches(rig, 3);
  Rig restarted(FakeDisk::With(disk->files()));
  ExpectBatches(restarted, 3);
}

TEST(Bypass, ASegmentThatCannotBeWrittenLeavesItsBatchToTheLog) {
  const auto disk = FakeDisk::With();
  Rig rig(disk);
  ASSERT_TRUE(rig.Change(kCreateTraced).ok());
  Backfill(rig, 0, 5);
  const v1::Batch batch = WideBatch(rig.Open("visits", "backfill"), 5, 5);
  disk->is_full = true;
  auto held = rig.Send(batch);
  while (rig.catalog().Writable().ok()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  disk->is_full = false;
  EXPECT_EQ(held.get()->counted(), kRows);
  ExpectBatches(rig, 6);
  Rig restarted(FakeDisk::With(disk->files()));
  ExpectBatches(restarted, 6);
}

TEST(Bypass, AClusterCommitsItsSegmentsWithTheRestOfTheLoadOrNotAtAll) {
  FakeServices services(kToday);
  const auto link = std::make_shared<FakeLink>(services);
  const auto writer = Checked(ClusterRig::Join(link, services.clock, 0));
  ASSERT_TRUE(writer->Change(kCreateTraced).ok());
  const v1::Producer producer = Checked(writer->Open("backfill"));
  std::vector<v1::Batch> batches;
  Traced expected;
  for (int number = 0; number < 2 * kBatches; ++number) {
    batches.push_back(WideBatch(producer, number, number));
    for (int site = 0; site < kRows; ++site) expected[{number, site}] = 1;
  }
  link->before = [](Request request) {
    return request == Request::kPut ? Fate::kIsLost : Fate::kWorks;
  };
  for (const auto& ack : writer->Send(batches)) EXPECT_TRUE(ack.value().retryable());
  link->before = [](Request /*request*/) { return Fate::kWorks; };
  EXPECT_EQ(UsageOf(writer->catalog()).segments, 0);
  for (const bool is_repeat : {false, true}) {
    for (const auto& ack : writer->Send(batches)) EXPECT_EQ(ack.value().repeat(), is_repeat);
  }
  // They were one load, whose hot table makes one segment.
  EXPECT_GT(UsageOf(writer->catalog()).segments, 1);
  const auto reader =
      Checked(ClusterRig::Join(std::make_shared<FakeLink>(services), services.clock, 0));
  EXPECT_TRUE(Checked(reader->Count("visits")) == expected);
}

}  // namespace
}  // namespace headcount::server
