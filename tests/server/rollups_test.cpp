// When roll-ups and added dimensions take effect, and what they leave to retention.
#include <gmock/gmock.h>

#include "fmt/format.h"
#include "server/catalog/snapshots.h"
#include "tests/server/rig.h"

namespace headcount::server {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;
using testing::HasSubstr;

constexpr int64_t kHour = 3600;
constexpr int64_t kDay = 24 * kHour;

class RollupsTest : public testing::Test {
 protected:
  void Create(const std::string& settings) {
    ASSERT_TRUE(rig_->Change(fmt::format(R"(create {{ name: "visits" {} schema {{
      key_type: KEY_TYPE_INT window_seconds: 3600 }} }})",
                                         settings))
                    .ok());
  }
  // One key for each hour of the day that began so many days before today.
  void SendDay(int64_t days_ago) {
    v1::Batch batch;
    batch.set_counter("visits");
    for (int64_t hour = 0; hour < 24; ++hour) {
      batch.mutable_keys()->add_ints(hour);
      batch.mutable_times()->add_ints((kToday - days_ago * kDay + hour * kHour) * 1000);
    }
    ASSERT_EQ(rig_->Send(batch).get().value().code(), 0);
  }
  void Flush() { ASSERT_TRUE(TakeSnapshot(rig_->catalog(), nullptr).ok()); }
  void Restart() { rig_.emplace(disk_, Backend::kCpu, rig_->clock().Now()); }
  Table& table() { return *Checked(rig_->catalog().Find("visits"))->table; }

  const std::shared_ptr<FakeDisk> disk_ = FakeDisk::With();
  std::optional<Rig> rig_{std::in_place, disk_};
};

TEST_F(RollupsTest, CompactionWidensADayAnHourAfterItIsDue) {
  Create(R"(rollups { window: "1d" after_seconds: 172800 })");
  SendDay(1);
  Flush();
  rig_->Wait(48h + 30min);
  EXPECT_EQ(table().usage().cells, 24);
  Restart();
  rig_->Wait(30min);
  EXPECT_EQ(table().usage().cells, 24);
  rig_->Wait(31min);
  EXPECT_EQ(table().usage().cells, 1);
  EXPECT_EQ(rig_->Count("visits"), "24,24,\n");

  Flush();
  Restart();
  rig_->Maintain();
  EXPECT_EQ(rig_->compactor().compactions(), 0);
}

TEST_F(RollupsTest, AClockThatJumpsAheadAndReturnsWidensNothing) {
  Create(R"(rollups { window: "1d" after_seconds: 172800 })");
  SendDay(1);
  rig_->Wait(2h);
  rig_->clock().Jump(days(40));
  rig_->Wait(50min);
  ASSERT_TRUE(
      rig_->Change(R"(alter { name: "visits" rollups { window: "1d" after_seconds: 172800 } })")
          .ok());
  Flush();
  rig_->clock().Jump(-days(40));
  rig_->Wait(2h);
  EXPECT_EQ(table().usage().cells, 24);
  EXPECT_TRUE(table().windows()->CheckBoundary(kToday - kHour, "start").ok());
}

TEST_F(RollupsTest, RetentionKeepsAWideWindowUntilItsEndIsOldEnough) {
  Create(R"(retain_seconds: 432000 rollups { window: "1d" after_seconds: 86400 })");
  SendDay(5);
  rig_->Wait(23h);
  EXPECT_EQ(rig_->Count("visits"), "24,24,\n");
  rig_->Wait(1h);
  EXPECT_EQ(rig_->Count("visits"), "0,0,\n");
}

TEST_F(RollupsTest, ADayThatHasPartlyExpiredKeepsItsRest) {
  Create("retain_seconds: 432000");
  SendDay(5);
  rig_->Wait(11h);
  EXPECT_EQ(rig_->Count("visits"), "13,13,\n");
  ASSERT_TRUE(
      rig_->Change(R"(alter { name: "visits" rollups { window: "1d" after_seconds: 86400 } })")
          .ok());
  // The watermark trails the clock by an hour, and that window is now a part of a wide one.
  EXPECT_EQ(rig_->Count("visits"), "14,14,\n");
  ASSERT_TRUE(rig_->Compact("visits").ok());
  EXPECT_EQ(table().usage().cells, 1);
  EXPECT_EQ(rig_->Count("visits"), "14,14,\n");
}

TEST_F(RollupsTest, AMergeSkipsWideWindowsPastTheTargetsRetention) {
  Create(R"(rollups { window: "1d" after_seconds: 86400 })");
  for (const int days_ago : {20, 10, 3}) SendDay(days_ago);
  ASSERT_TRUE(rig_->Change(R"(create { name: "short" retain_seconds: 432000
    rollups { window: "1d" after_seconds: 86400 }
    schema { key_type: KEY_TYPE_INT window_seconds: 3600 } })")
                  .ok());
  ASSERT_TRUE(rig_->Change(R"(request_id: "1" merge { sources: "visits" target: "short" })").ok());
  EXPECT_EQ(rig_->catalog().FindReply("8:1").value_or(internal::Reply()).cells().windows_skipped(),
            2);
  EXPECT_EQ(rig_->Count("short"), "24,24,\n");

  // A new target is wide even where the source's windows have expired.
  ASSERT_TRUE(rig_->Change(R"(merge { sources: "short" target: "new" })").ok());
  ASSERT_TRUE(rig_->Change(R"(merge { sources: "visits" target: "new" })").ok());
  EXPECT_EQ(rig_->Count("new"), "24,96,\n");
}

TEST_F(RollupsTest, ADimensionMayBeAddedWhileASnapshotIsWritten) {
  Create("");
  SendDay(1);
  bool is_added = false;
  const auto add = [&] {
    if (std::exchange(is_added, true)) return absl::OkStatus();
    return rig_->Change(R"(alter { name: "visits" add_dimensions { name: "plan" } })");
  };
  ASSERT_TRUE(TakeSnapshot(rig_->catalog(), add).ok());
  Restart();
  EXPECT_EQ(rig_->Count("visits", {"plan"}), ",24,24,\n");
}

TEST_F(RollupsTest, AStoppedRuleStillBindsLaterOnes) {
  Create(R"(rollups { window: "1w" after_seconds: 86400 })");
  ASSERT_TRUE(rig_->Change(R"(alter { name: "visits" stop_rollups: true })").ok());
  const int64_t until = table().windows()->wide().end;
  rig_->Wait(days(30));
  EXPECT_EQ(table().windows()->wide().end, until);
  EXPECT_THAT(
      rig_->Change(R"(alter { name: "visits" rollups { window: "1mo" after_seconds: 86400 } })")
          .ToString(),
      HasSubstr("not made of whole windows of 1w"));
}

}  // namespace
}  // namespace headcount::server
