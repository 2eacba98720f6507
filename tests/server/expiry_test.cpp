// What time removes, and what a wrong clock does not.
#include <gmock/gmock.h>

#include "fmt/format.h"
#include "server/catalog/snapshots.h"
#include "tests/server/rig.h"

namespace headcount::server {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;
using testing::EndsWith;
using testing::HasSubstr;

constexpr int kForgotten = static_cast<int>(absl::StatusCode::kFailedPrecondition);

class ExpiryTest : public testing::Test {
 protected:
  void Create(int retain_days) {
    ASSERT_TRUE(rig_->Change(fmt::format(R"(create {{ name: "visits" retain_seconds: {} schema {{
      key_type: KEY_TYPE_INT dimensions {{ name: "site" }} value_decimals: 0 window_seconds: 3600 }} }})",
                                         retain_days * 86'400))
                    .ok());
  }
  v1::Ack Send(const v1::Producer& producer, int number, std::optional<int64_t> time = {}) {
    v1::Batch batch = NumberedBatch(producer, 0, number);
    if (time) batch.mutable_times()->mutable_ints()->resize(100, *time * 1000);
    return rig_->Send(batch).get().value();
  }
  v1::Ack SendWithKey(const char* key, int number) {
    v1::Batch batch = NumberedBatch({}, 0, number);
    batch.clear_positions();
    batch.set_counter("visits");
    batch.set_idempotency_key(key);
    return rig_->Send(batch).get().value();
  }
  void Restart() {
    const int64_t now = rig_->clock().Now();
    ASSERT_TRUE(TakeSnapshot(rig_->catalog(), nullptr).ok());
    rig_.emplace(disk_, Backend::kCpu, now);
  }
  uint64_t Cells() { return Checked(rig_->catalog().Find("visits"))->table->usage().cells; }

  const std::shared_ptr<FakeDisk> disk_ = FakeDisk::With();
  std::optional<Rig> rig_{std::in_place, disk_};
};

TEST_F(ExpiryTest, AWindowIsHiddenAtOnceAndRemovedAnHourLater) {
  Create(1);
  const v1::Producer producer = rig_->Open("visits", "p");
  Send(producer, 0);
  rig_->Wait(24h);
  EXPECT_THAT(rig_->Count("visits"), EndsWith(",100,2950\n"));
  rig_->Wait(1h);
  EXPECT_EQ(rig_->Count("visits"), "0,0,\n");
  EXPECT_GT(Cells(), 0);
  rig_->Wait(1h);
  EXPECT_EQ(Cells(), 0);
  Restart();
  EXPECT_EQ(Cells(), 0);
  EXPECT_EQ(Send(producer, 1, kToday).skipped_expired(), 100);
}

TEST_F(ExpiryTest, AnIdempotencyKeyLastsAnHourThroughRestarts) {
  Create(30);
  const auto send = [&](int number) { return SendWithKey("key", number); };
  EXPECT_EQ(send(0).counted(), 100);
  rig_.emplace(disk_);
  EXPECT_TRUE(send(0).repeat());
  rig_->Wait(60min);
  Restart();
  EXPECT_TRUE(send(0).repeat());
  EXPECT_THAT(send(1).message(), HasSubstr("other rows"));
  rig_->Wait(1min);
  EXPECT_EQ(rig_->catalog().batch_key_count(), 0);
  Restart();
  EXPECT_EQ(send(1).counted(), 100);
  ASSERT_TRUE(rig_->Change(R"(drop { name: "visits" })").ok());
  EXPECT_EQ(rig_->catalog().batch_key_count(), 0);
}

TEST_F(ExpiryTest, AtTheLimitOnKeysOnlyNewOnesAreRefusedUntilSomeExpire) {
  Create(30);
  Catalog& catalog = rig_->catalog();
  internal::Record record = Naming(Checked(catalog.Find("visits"))->incarnation);
  internal::StoredKeys& others = *record.add_keys();
  others.set_minute(kToday / 60);
  for (uint64_t i = 1; i < kMaxBatchKeys; ++i) {
    const BatchKey key{i, 0, 0};
    others.mutable_entries()->append(Column::Bytes(&key), sizeof key);
  }
  {
    const std::lock_guard lock(catalog.order());
    ASSERT_TRUE(catalog.ApplyUnlogged(record, {}).ok());
  }

  EXPECT_EQ(SendWithKey("last", 0).counted(), 100);
  EXPECT_EQ(SendWithKey("one more", 1).code(),
            static_cast<int>(absl::StatusCode::kResourceExhausted));
  EXPECT_TRUE(SendWithKey("last", 0).repeat());
  EXPECT_EQ(SendWithKey("", 2).counted(), 100);
  rig_->Wait(61min);
  EXPECT_EQ(SendWithKey("one more", 1).counted(), 100);
  EXPECT_THAT(rig_->Count("visits"), HasSubstr(",300,"));
}

TEST_F(ExpiryTest, AClockThatJumpsAheadAndReturnsDestroysNothing) {
  Create(30);
  const v1::Producer producer = rig_->Open("visits", "p", true);
  Send(producer, 0);
  constexpr char kMerge[] = R"(request_id: "1" merge { sources: "visits" target: "copy" })";
  ASSERT_TRUE(rig_->Change(kMerge).ok());
  rig_->Wait(2h);

  rig_->clock().Jump(days(40));
  rig_->Wait(50min);
  EXPECT_EQ(rig_->Count("visits"), "0,0, past_retention\n");
  EXPECT_EQ(Send(producer, 1, kToday).counted(), 100);
  ASSERT_TRUE(rig_->Change(R"(alter { name: "visits" retain_seconds: 2592000 })").ok());
  Restart();
  rig_->Wait(50min);
  rig_->clock().Jump(-days(40));
  rig_->Wait(2h);

  EXPECT_THAT(rig_->Count("visits"), EndsWith(",200,5900\n"));
  EXPECT_TRUE(Send(producer, 0).repeat());
  ASSERT_TRUE(rig_->Change(kMerge).ok());
  EXPECT_THAT(rig_->Count("copy"), HasSubstr(",100,"));
}

TEST_F(ExpiryTest, WhatAWrongClockDidRemoveStaysMarked) {
  Create(30);
  const v1::Producer producer = rig_->Open("visits", "p");
  Send(producer, 0);
  rig_->clock().Jump(days(40));
  rig_->Wait(2h);
  rig_->clock().Jump(-days(40));
  Restart();
  EXPECT_EQ(rig_->Count("visits"), "0,0, past_retention\n");
  const v1::Producer next = rig_->Open("visits", "next");
  EXPECT_EQ(Send(next, 0, kToday).skipped_expired(), 100);
  EXPECT_THAT(Send(next, 1).message(), HasSubstr("clock is behind"));
}

TEST_F(ExpiryTest, OnlyATemporaryProducerIsForgottenWhileItsRowsAreKept) {
  Create(0);
  const v1::Producer named = rig_->Open("visits", "named");
  const v1::Producer temporary = rig_->Open("visits", "temporary", true);
  const v1::Producer resumed = rig_->Open("visits", "resumed", true);
  for (const v1::Producer& producer : {named, temporary, resumed}) Send(producer, 0);
  rig_->Open("visits", "resumed");
  Restart();
  rig_->Wait(days(6));
  EXPECT_TRUE(Send(temporary, 0).repeat());
  rig_->Wait(days(1000));
  EXPECT_EQ(Send(temporary, 0).code(), kForgotten);
  EXPECT_TRUE(Send(named, 0).repeat());
  EXPECT_TRUE(Send(resumed, 0).repeat());
}

TEST_F(ExpiryTest, ANamedProducerOutlastsItsLatestRow) {
  Create(30);
  const v1::Producer producer = rig_->Open("visits", "p");
  Send(producer, 0, kToday + 86'400);
  rig_->Wait(days(31) + 1h);
  EXPECT_GT(Cells(), 0);
  EXPECT_TRUE(Send(producer, 0, kToday + 86'400).repeat());
  rig_->Wait(2h);
  EXPECT_EQ(Cells(), 0);
  EXPECT_EQ(Send(producer, 0).code(), kForgotten);
}

TEST_F(ExpiryTest, ARequestIdIsRememberedForADay) {
  Create(0);
  Send(rig_->Open("visits", "p"), 0);
  for (const auto& [wait, events] : {std::pair{0h, ",100,"}, {24h, ",100,"}, {2h, ",200,"}}) {
    rig_->Wait(wait);
    ASSERT_TRUE(rig_->Change(R"(request_id: "1" merge { sources: "visits" target: "copy" })").ok());
    EXPECT_THAT(rig_->Count("copy"), HasSubstr(events));
  }
}

}  // namespace
}  // namespace headcount::server
