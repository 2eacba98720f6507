// The stores that releases have written: format-1 by 0.1.0, and format-2 by 0.2.0.
#include <gmock/gmock.h>

#include "tests/server/rig.h"

namespace headcount::server {
namespace {

using testing::HasSubstr;

constexpr char kLog[] = "log-000000000002";

FakeDisk::Files Fixture(const std::string& name = "kinds") {
  return StoredFixture("format-1/" + name);
}

// Also checks that a refused store is left as it was.
absl::Status Refusal(const FakeDisk::Files& files) {
  static const auto engine = Checked(Engine::Open({.backend = Backend::kCpu}));
  const auto disk = FakeDisk::With(files);
  absl::Status status = Catalog::Open(*engine, Clock::System(), disk->Mount()).status();
  EXPECT_TRUE(status.ok() || disk->files() == files);
  return status;
}

void ExpectKinds(Rig& rig) {
  EXPECT_EQ(rig.Count("visits", {"country", "campaign"}),
            ",0,15,15,887.75\nNO,7,117,120,6442.00\nSE,-1,10,10,832.50\n");
  EXPECT_EQ(rig.Count("ids"), "994,1000,\n");
  EXPECT_EQ(rig.Count("devices"), "1,1,\n");
  EXPECT_EQ(rig.Count("imported", {"kind"}), "coupons,5,0,\ndense,955,0,\n");
  EXPECT_EQ(rig.Count("copy"), "117,120,6442.00\n");
  EXPECT_THAT(rig.Count("gone"), HasSubstr("no counter"));

  const auto visits = Checked(rig.catalog().Find("visits"));
  EXPECT_EQ(visits->schema(),
            (Schema{KeyType::kString, {{"country"}, {"campaign", LabelType::kInt}}, 3600, 2, 6}));
  EXPECT_EQ(visits->memory_limit, 64 << 20);
  EXPECT_EQ(visits->disk_limit, 64 << 20);
  EXPECT_EQ(Checked(rig.catalog().Find("devices"))->retain_seconds, int64_t{36'500} * 86'400);
  for (const auto& [name, rows] : {std::pair{"first", 100U}, std::pair{"second", 50U}}) {
    EXPECT_THAT(visits->producers.at(visits->producer_ids.at(name)).applied.Within(),
                testing::ElementsAre(Positions{0, rows}));
  }
}

TEST(Format, Version1IsMigratedWhole) {
  const auto disk = FakeDisk::With(Fixture());
  {
    Rig rig(disk);
    ExpectKinds(rig);
    rig.Maintain();
    EXPECT_EQ(Checked(rig.catalog().Find("visits"))->table->usage().hot_cells, 0);
  }
  EXPECT_THAT(disk->files()["STORE"], HasSubstr("format 2"));
  Rig rig(disk);
  ExpectKinds(rig);
}

TEST(Format, APowerCutAtAnyMomentOfAMigrationLosesNothing) {
  std::mt19937_64 random(3);
  for (int cuts = 0; cuts < Rounds(40) && !HasFailure();) {
    const auto disk = FakeDisk::With(Fixture());
    std::mutex mutex;
    std::vector<FakeDisk::Files> left;
    disk->before_sync = [&] {
      const std::lock_guard lock(mutex);
      left.push_back(disk->AfterPowerCut(random));
    };
    ASSERT_TRUE(Rig(disk).Compact("visits").ok());
    for (const FakeDisk::Files& files : left) {
      Rig rig(FakeDisk::With(files));
      rig.Maintain();
      ExpectKinds(rig);
      ++cuts;
    }
  }
}

// It is the store above with one more counter, whose cells lie in two segments, a frozen table and
// a hot one, with tombstones in both the snapshot and the log.
TEST(Format, Version2OpensWhole) {
  Rig rig(FakeDisk::With(StoredFixture("format-2/kinds")));
  ExpectKinds(rig);
  EXPECT_EQ(rig.Count("layers", {"site"}),
            ",40,40,2980\na,226,240,2280\nb,30,30,1335\nc,10,10,545\nd,40,40,2580\n");
}

TEST(Format, Version2KeepsWideWindowsAndAddedDimensions) {
  Rig rig(FakeDisk::With(StoredFixture("format-2/aged")));
  const auto table = Checked(rig.catalog().Find("aged"))->table;
  for (const bool compacts : {false, true}) {
    ASSERT_TRUE(!compacts || rig.Compact("aged").ok());
    EXPECT_EQ(rig.Count("aged", {"site", "plan"}), "a,,24,72,\na,pro,5,5,\nc,,24,72,\n");
    // 10 March 2024 has 23 hours in New York.
    EXPECT_TRUE(table->windows()->Around(1'710'100'000) == (Span{1'710'046'800, 1'710'129'600}));
  }
  EXPECT_EQ(table->usage().cells, 9);
}

TEST(Format, SegmentsAreWrittenAsInVersion2) {
  const FakeDisk::Files pinned = StoredFixture("format-2/kinds");
  const auto disk = FakeDisk::With(Fixture());
  Rig(disk).Maintain();
  EXPECT_TRUE(disk->files().at("segments-000000000001") == pinned.at("segments-000000000001"));
}

TEST(Format, AReplicaOfASetDoesNotStartAlone) {
  for (const char* name : {"set/a", "set/b", "set/c", "set/c-behind", "set/a-without-c"}) {
    EXPECT_THAT(Refusal(Fixture(name)).ToString(), HasSubstr("--adopt")) << name;
  }
  EXPECT_TRUE(Refusal(Fixture("single")).ok());
}

TEST(Format, AnyFlippedByteOrTruncationStopsTheStart) {
  const FakeDisk::Files good = Fixture();
  for (const auto& [name, bytes] : good) {
    for (size_t at = 0; at < bytes.size(); at += 1 + bytes.size() / 300) {
      FakeDisk::Files files = good;
      files[name][at] ^= 0x10;
      EXPECT_FALSE(Refusal(files).ok()) << name << " flipped at " << at;
      files[name].resize(at);
      EXPECT_THAT(Refusal(files).ToString(), HasSubstr(name + " is damaged")) << "cut at " << at;
    }
    FakeDisk::Files files = good;
    files.erase(name);
    EXPECT_FALSE(Refusal(files).ok()) << "without " << name;
  }
}

TEST(Format, ATornLastRecordIsCutOff) {
  const FakeDisk::Files good = Fixture();
  for (const std::string& tail :
       {good.at(kLog).substr(0, 40), std::string(4096, '\0'), std::string("x")}) {
    FakeDisk::Files files = good;
    files[kLog] += tail;
    const auto disk = FakeDisk::With(files);
    EXPECT_EQ(Rig(disk).Count("devices"), "1,1,\n");
    EXPECT_EQ(disk->files()[kLog], good.at(kLog));
  }
}

TEST(Format, ANewerStoreIsRefused) {
  FakeDisk::Files files = Fixture();
  files["STORE"].replace(files["STORE"].find("format 1"), 8, "format 9");
  EXPECT_THAT(Refusal(files).ToString(), HasSubstr("newer than this release"));
}

}  // namespace
}  // namespace headcount::server
