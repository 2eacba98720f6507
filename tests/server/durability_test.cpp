// What was acknowledged survives, and counts once, whatever the disk does.
#include <gmock/gmock.h>

#include "server/catalog/snapshots.h"
#include "server/every.h"
#include "tests/server/rig.h"

namespace headcount::server {
namespace {

using namespace std::chrono_literals;

constexpr int kSources = 3;
constexpr int kBatches = 40;

std::string NameOf(int source) { return "source-" + std::to_string(source); }

// Sends all of one source's batches, several at a time, and says how many are acknowledged.
void SendAll(Rig& rig, int source, std::atomic<int>& acknowledged,
             const std::stop_token& stop = {}) {
  const v1::Producer producer = rig.Open("visits", NameOf(source));
  for (int first = 0; first < kBatches && !stop.stop_requested(); first += 4) {
    std::vector<std::future<std::optional<v1::Ack>>> acks;
    for (const int i : {2, 0, 3, 1, 0})
      acks.push_back(rig.Send(NumberedBatch(producer, source, first + i)));
    for (auto& ack : acks) EXPECT_EQ(ack.get().value().code(), 0);
    acknowledged = first + 4;
  }
}

std::string Finish(Rig& rig) {
  std::atomic<int> ignored;
  for (int source = 0; source < kSources; ++source) SendAll(rig, source, ignored);
  return rig.Count("visits", {"site"});
}

const std::string& Undisturbed() {
  static const std::string answer = [] {
    Rig rig(FakeDisk::With());
    EXPECT_TRUE(rig.Change(kCreateVisits).ok());
    return Finish(rig);
  }();
  return answer;
}

TEST(Durability, APowerCutLosesNoAcknowledgedBatch) {
  std::mt19937_64 random(1);
  for (int round = 0; round < Rounds(30); ++round) {
    FakeDisk::Files left;
    std::array<int, kSources> promised{};
    {
      const auto disk = FakeDisk::With();
      Rig rig(disk);
      ASSERT_TRUE(rig.Change(kCreateVisits).ok());
      // So that ingest itself freezes hot tables.
      ASSERT_TRUE(
          rig.Change(R"(alter { name: "visits" memory_limit: 150000 disk_limit: 0 })").ok());
      std::array<std::atomic<int>, kSources> acknowledged{};
      std::vector<std::jthread> threads;
      threads.push_back(Every(1ms, [&](const std::stop_token& /*stop*/) {
        EXPECT_TRUE(rig.flusher().Snapshot(nullptr).ok());
      }));
      threads.push_back(Every(1ms, [&, turn = 0](const std::stop_token& /*stop*/) mutable {
        rig.clock().Advance(1s);
        rig.Maintain();
        EXPECT_TRUE(++turn % 4 != 0 || rig.Compact("visits").ok());
      }));
      threads.push_back(Every(2ms, [&](const std::stop_token& /*stop*/) {
        EXPECT_TRUE(rig.Change(R"(merge { sources: "visits" target: "copy" replace: true })").ok());
      }));
      for (int source = 0; source < kSources; ++source) {
        threads.emplace_back([&, source](const std::stop_token& stop) {
          SendAll(rig, source, acknowledged[source], stop);
        });
      }
      for (const int at = random() % kBatches; acknowledged[0] < at;)
        std::this_thread::sleep_for(100us);
      std::ranges::copy(acknowledged, promised.begin());
      left = disk->AfterPowerCut(random);
    }

    Rig rig(FakeDisk::With(left));
    for (int source = 0; source < kSources; ++source) {
      const v1::Producer producer = rig.Open("visits", NameOf(source));
      if (promised[source] == 0) continue;
      ASSERT_GT(producer.applied_size(), 0);
      EXPECT_EQ(producer.applied(0).first(), 0);
      EXPECT_GE(producer.applied(0).end(), 100 * promised[source]);
    }
    // A merge is whole or absent: each batch of 100 events sums to 2,950.
    if (const std::string copy = rig.Count("copy"); std::isdigit(copy[0]) != 0) {
      const int64_t events = std::stoll(copy.substr(copy.find(',') + 1));
      EXPECT_EQ(events % 100, 0);
      EXPECT_THAT(copy, testing::EndsWith(
                            events == 0 ? ",\n" : std::to_string(events / 100 * 2950) + "\n"));
    }
    ASSERT_EQ(Finish(rig), Undisturbed()) << "round " << round;
  }
}

TEST(Durability, AFailingDiskRefusesWritesAndThenDoublesNothing) {
  for (const auto fault : {&FakeDisk::is_full, &FakeDisk::fails_syncs}) {
    const auto disk = FakeDisk::With();
    Rig rig(disk);
    ASSERT_TRUE(rig.Change(kCreateVisits).ok());
    const v1::Producer producer = rig.Open("visits", NameOf(0));
    ASSERT_EQ(rig.Send(NumberedBatch(producer, 0, 0)).get()->code(), 0);

    *disk.*fault = true;
    auto held = rig.Send(NumberedBatch(producer, 0, 1));
    while (rig.catalog().Writable().ok()) std::this_thread::sleep_for(1ms);
    const v1::Ack refused = rig.Send(NumberedBatch(producer, 0, 2)).get().value();
    EXPECT_EQ(refused.code(), static_cast<int>(absl::StatusCode::kUnavailable));
    EXPECT_TRUE(refused.retryable());
    EXPECT_FALSE(rig.Change(R"(drop { name: "visits" })").ok());
    EXPECT_FALSE(TakeSnapshot(rig.catalog(), nullptr).ok());
    EXPECT_THAT(rig.Count("visits"), testing::HasSubstr(",200,"));
    EXPECT_EQ(held.wait_for(0s), std::future_status::timeout);

    *disk.*fault = false;
    EXPECT_EQ(held.get()->counted(), 100);
    while (!rig.catalog().Writable().ok()) std::this_thread::sleep_for(1ms);
    EXPECT_EQ(Finish(rig), Undisturbed());
    std::mt19937_64 random(2);
    EXPECT_EQ(Rig(FakeDisk::With(disk->AfterPowerCut(random))).Count("visits", {"site"}),
              Undisturbed());
  }
}

TEST(Durability, AStopWhileTheDiskFailsCallsNoAppliedBatchRefused) {
  const auto disk = FakeDisk::With();
  std::future<std::optional<v1::Ack>> held;
  {
    Rig rig(disk);
    ASSERT_TRUE(rig.Change(kCreateVisits).ok());
    const v1::Batch batch = NumberedBatch(rig.Open("visits", "p"), 0, 0);
    disk->is_full = true;
    held = rig.Send(batch);
  }
  EXPECT_FALSE(held.get().has_value());
}

TEST(Durability, ASnapshotReplacesTheHistory) {
  const auto disk = FakeDisk::With();
  Rig rig(disk);
  ASSERT_TRUE(rig.Change(kCreateVisits).ok());
  Finish(rig);
  const uint64_t before = DiskBytes(rig.catalog());
  ASSERT_TRUE(TakeSnapshot(rig.catalog(), nullptr).ok());
  EXPECT_LT(DiskBytes(rig.catalog()), before);
  EXPECT_EQ(disk->files().size(), 5);
  EXPECT_EQ(Rig(FakeDisk::With(disk->files())).Count("visits", {"site"}), Undisturbed());
}

TEST(Cuda, AStoreMovesBetweenTheBackEnds) {
  if (const auto gpu = Engine::Open({.backend = Backend::kCuda}); !gpu.ok()) {
    GTEST_SKIP() << gpu.status();
  }
  for (const auto& [writer, reader] :
       {std::pair{Backend::kCuda, Backend::kCpu}, std::pair{Backend::kCpu, Backend::kCuda}}) {
    const auto disk = FakeDisk::With();
    {
      Rig rig(disk, writer);
      ASSERT_TRUE(rig.Change(kCreateVisits).ok());
      std::atomic<int> ignored;
      SendAll(rig, 0, ignored);
      ASSERT_TRUE(TakeSnapshot(rig.catalog(), nullptr).ok());
      Finish(rig);
    }
    EXPECT_EQ(Rig(disk, reader).Count("visits", {"site"}), Undisturbed());
  }
}

}  // namespace
}  // namespace headcount::server
