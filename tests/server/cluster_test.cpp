// Races between two servers that the simulation would seldom or never set up.
#include <spdlog/spdlog.h>

#include <filesystem>

#include "server/cluster/backup.h"
#include "tests/server/cluster_rig.h"

namespace headcount::server {
namespace {

using namespace std::chrono_literals;

constexpr char kDeleteSite[] =
    R"(erase { counter: "visits" selection { where { dimension: "site" labels { number: 0 } } } })";
constexpr char kReplaceToday[] = R"(merge { sources: "source" target: "visits" replace: true
  allow_shrink: true selection { start { seconds: 1799107200 } } })";

class ClusterTest : public testing::Test {
 protected:
  ClusterTest() {
    spdlog::set_level(spdlog::level::off);
    EXPECT_TRUE(a_->Change(kCreateTraced).ok());
  }

  std::unique_ptr<ClusterRig> Join(std::shared_ptr<FakeLink> link = nullptr) {
    if (link == nullptr) link = std::make_shared<FakeLink>(services_);
    return Checked(ClusterRig::Join(link, services_.clock, 0));
  }

  static v1::Ack Send(ClusterRig& rig, int number, int64_t time = kToday) {
    return rig.Send({TracedBatch("", number, 10, time)}).front().value();
  }

  // Runs `other` just before each of A's next so many requests of this kind.
  void Before(Request kind, int times, std::function<void()> other) {
    link_->before = [kind, times, other = std::move(other)](Request request) mutable {
      if (request == kind && times-- > 0) other();
      return Fate::kWorks;
    };
  }

  void Pass(std::chrono::minutes time, std::initializer_list<ClusterRig*> running) {
    for (; time > 0min; time -= 1min) {
      services_.clock.Advance(1min);
      for (ClusterRig* rig : running) rig->Collect();
    }
  }

  FakeServices services_{kToday};
  std::shared_ptr<FakeLink> link_ = std::make_shared<FakeLink>(services_);
  std::unique_ptr<ClusterRig> a_ = Join(link_);
  std::unique_ptr<ClusterRig> b_ = Join();
};

TEST_F(ClusterTest, ABatchIsJudgedByAllThatWasAcknowledgedBeforeIt) {
  EXPECT_EQ(Send(*b_, 0).counted(), 30);  // It has not heard of the counter.
  ASSERT_TRUE(a_->Change(R"(alter { name: "visits" retain_seconds: 3600 })").ok());
  EXPECT_EQ(Send(*b_, 1, kToday - kDay).skipped_expired(), 30);
  ASSERT_TRUE(a_->Change(R"(drop { name: "visits" })").ok());
  ASSERT_TRUE(a_->Change(kCreateTraced).ok());
  EXPECT_EQ(Send(*b_, 2).counted(), 30);
  EXPECT_EQ(Checked(a_->Count("visits")).size(), kSites);
}

TEST_F(ClusterTest, AMergeIsRedoneIfItsSourceLosesCells) {
  Send(*a_, 0);
  Before(Request::kPut, 1, [&] { EXPECT_TRUE(b_->Change(kDeleteSite).ok()); });
  ASSERT_TRUE(a_->Change(R"(merge { sources: "visits" target: "copy" })").ok());
  EXPECT_EQ(Checked(b_->Count("copy")), (Traced{{{0, 1}, 10}, {{0, 2}, 10}}));
}

TEST_F(ClusterTest, AReplaceGivesUpOnlyOnWritesToItsSelection) {
  Send(*a_, 0);
  ASSERT_TRUE(a_->Change(R"(merge { sources: "visits" target: "source" })").ok());
  int number = 1;
  Before(Request::kPut, 100, [&] { Send(*b_, number++, kToday - kDay); });
  EXPECT_EQ(a_->Change(kReplaceToday), absl::OkStatus());

  // Not even a compaction hides such a write.
  const int first = number;
  Before(Request::kPut, 100, [&] {
    Send(*b_, number++);
    EXPECT_TRUE(b_->Compact("visits").ok());
  });
  EXPECT_TRUE(absl::IsAborted(a_->Change(kReplaceToday)));
  EXPECT_GE(number, first + 3);
  EXPECT_EQ(Checked(b_->Count("visits")).size(), kSites * number);
}

TEST_F(ClusterTest, TwoAltersBothTakeEffect) {
  Before(Request::kAppend, 1, [&] {
    EXPECT_TRUE(b_->Change(R"(alter { name: "visits" add_dimensions { name: "plan" } })").ok());
  });
  ASSERT_TRUE(a_->Change(R"(alter { name: "visits" retain_seconds: 7200 })").ok());
  const v1::Counter counter = Describe(*Checked(Join()->catalog().Find("visits")));
  EXPECT_EQ(counter.schema().dimensions_size(), 3);
  EXPECT_EQ(counter.retain_seconds(), 7200);
}

TEST_F(ClusterTest, TwoServersOpenOneProducer) {
  std::string theirs;
  Before(Request::kAppend, 1, [&] { theirs = Checked(b_->Open("file")).handle(); });
  EXPECT_EQ(Checked(a_->Open("file")).handle(), theirs);
}

TEST_F(ClusterTest, AServerThatLoadsACheckpointHasOnlyItsIdempotencyKeys) {
  const auto send = [](ClusterRig& rig, const char* key, int number) {
    v1::Batch batch = TracedBatch("", number, 10, kToday);
    batch.set_idempotency_key(key);
    return rig.Send({batch}).front().value();
  };
  ASSERT_EQ(send(*a_, "old", 0).counted(), 30);
  ASSERT_TRUE(b_->catalog().Refresh().ok());
  services_.clock.Advance(62min);
  a_->Maintain();
  ASSERT_EQ(send(*a_, "recent", 1).counted(), 30);

  Cluster& cluster = a_->cluster();
  const internal::Checkpoint checkpoint = Checked(cluster.replica().Capture());
  const CommitStore::Writer writer = cluster.journal().writer(checkpoint.number());
  ASSERT_TRUE(cluster.commits().WriteCheckpoint(writer, checkpoint.SerializeAsString()).ok());
  ASSERT_TRUE(cluster.commits().Trim(checkpoint.number()).ok());

  ASSERT_EQ(send(*a_, "old", 2).counted(), 30);
  EXPECT_EQ(Checked(b_->Count("visits")).size(), 3 * kSites);
  EXPECT_EQ(b_->catalog().batch_key_count(), 2);
  EXPECT_TRUE(send(*b_, "recent", 1).repeat());
  EXPECT_TRUE(send(*b_, "old", 2).repeat());
}

TEST_F(ClusterTest, FilesStayWhileASlowBackupNeedsThem) {
  for (int number = 0; number < 3; ++number) Send(*b_, number);
  ASSERT_TRUE(a_->catalog().Refresh().ok());
  FakeDisk::Files files;
  const auto take = [&](const std::string& file, std::string_view data) {
    if (files.empty()) {
      EXPECT_TRUE(b_->Compact("visits").ok());
      Pass(90min, {&*a_, &*b_});
    }
    files[file] += data;
    return absl::OkStatus();
  };
  ASSERT_EQ(Backup(a_->cluster(), take), absl::OkStatus());
  EXPECT_EQ(Rig(FakeDisk::With(files)).Count("visits"), "30,90,\n");
  Pass(15min, {&*a_, &*b_});
  EXPECT_EQ(services_.objects.size(), 2);
}

TEST_F(ClusterTest, AFileThatIsCommittedAsItIsBeingCollectedStays) {
  const auto slow = std::make_shared<FakeLink>(services_);
  const auto uploader = Join(slow);
  // The first append is the upload's, and the second the batch's.
  slow->before = [appends = 0](Request request) mutable {
    return request == Request::kAppend && ++appends == 2 ? Fate::kIsLate : Fate::kWorks;
  };
  EXPECT_FALSE(uploader->Send({TracedBatch("", 0, 10, kToday)}).front().has_value());
  // Here the first is the collector's claim, and the second forgets the file.
  Before(Request::kAppend, 2, [&, appends = 0] mutable {
    if (++appends == 2) services_.DeliverLate();
  });
  Pass(15min, {&*a_});
  ASSERT_TRUE(services_.late.empty());
  EXPECT_EQ(Checked(b_->Count("visits")).size(), kSites);
}

TEST_F(ClusterTest, NothingIsDeletedWhileAFileIsMissing) {
  for (int number = 0; number < 2; ++number) Send(*a_, number);
  ASSERT_TRUE(a_->Compact("visits").ok());
  const uint64_t live = *a_->cluster().replica().SurveyFiles().live.begin();
  auto lost = services_.objects.extract(a_->cluster().files().PathOf(live));
  const size_t count = services_.objects.size();
  Pass(30min, {&*a_, &*b_});
  EXPECT_EQ(services_.objects.size(), count);
  EXPECT_TRUE(absl::IsDataLoss(a_->cluster().problem()));
  EXPECT_TRUE(absl::IsDataLoss(b_->Count("visits").status()));

  services_.objects.insert(std::move(lost));
  Pass(5min, {&*a_, &*b_});
  EXPECT_EQ(a_->cluster().problem(), absl::OkStatus());
  EXPECT_EQ(services_.objects.size(), 2);
}

TEST_F(ClusterTest, ALostCommitStopsAllEvenIfOthersHaveTakenItsNumber) {
  ASSERT_TRUE(b_->catalog().Refresh().ok());
  const FakeCatalog lagging = services_.catalog;
  Send(*a_, 0);
  services_.catalog = lagging;
  for (int number = 1; number < 4; ++number) Send(*b_, number);
  Pass(1min, {&*a_, &*b_});
  EXPECT_TRUE(absl::IsFailedPrecondition(a_->Count("visits").status()));
  EXPECT_TRUE(absl::IsFailedPrecondition(b_->Count("visits").status()));
  EXPECT_TRUE(absl::IsFailedPrecondition(ClusterRig::Join(link_, services_.clock, 0).status()));
}

TEST_F(ClusterTest, AServerThatLosesTheCatalogLetsAProducerGoElsewhere) {
  const v1::Batch batch = TracedBatch(Checked(a_->Open("file")).handle(), 0, 10, kToday);
  link_->before = [&, is_cut = false, has_uploaded = false](Request request) mutable {
    has_uploaded |= request == Request::kPut;
    if (is_cut) services_.clock.Advance(1s);
    if (is_cut) return Fate::kIsLost;
    is_cut = has_uploaded && request == Request::kAppend;
    return is_cut ? Fate::kIsLate : Fate::kWorks;
  };
  EXPECT_FALSE(a_->Send({batch}, [] { return absl::OkStatus(); }).front().has_value());
  EXPECT_EQ(b_->Send({batch}).front()->counted(), 30);
  services_.DeliverLate();
  EXPECT_EQ(Checked(b_->Count("visits")).at({0, 0}), 10);
}

TEST_F(ClusterTest, DeletedLabelsLeaveTheCatalogAndTheStore) {
  const auto server = Checked(ClusterRig::Join(link_, services_.clock, 1 << 20));
  ASSERT_TRUE(server->Change(R"(create { name: "c" schema { dimensions { name: "d" } } })").ok());
  v1::Batch batch;
  batch.set_counter("c");
  for (const char* label : {"private", "other"}) {
    batch.mutable_keys()->add_strings("key");
    (*batch.mutable_labels())["d"].add_strings(label);
  }
  ASSERT_EQ(server->Send({batch}).front()->counted(), 2);
  const auto is_anywhere = [&] {
    std::string all = services_.catalog.checkpoint;
    for (const auto& [number, commit] : services_.catalog.commits) all += commit.body;
    for (const auto& [name, bytes] : services_.objects) all += bytes;
    return all.find("private") != std::string::npos;
  };
  ASSERT_TRUE(is_anywhere());
  for (int minute = 0; minute < 20; ++minute) {
    if (minute == 5) {
      ASSERT_TRUE(server
                      ->Change(R"(erase { counter: "c" selection {
        where { dimension: "d" labels { text: "private" } } } })")
                      .ok());
    }
    services_.clock.Advance(1min);
    server->Maintain();
  }
  EXPECT_FALSE(is_anywhere());
}

TEST_F(ClusterTest, ACommitTakesEffectOnceEvenIfItsWriterIsForgotten) {
  const auto crowd = [&] {
    for (int i = 0; i < 1030; ++i) {
      internal::Commit commit;
      commit.set_writer(2 * i + 2);
      commit.set_sequence(1);
      commit.set_sent_at(services_.catalog.head.head);
      FakeLink(services_)
          .Append({services_.catalog.head.cluster}, i, commit.SerializeAsString())
          .IgnoreError();
    }
  };
  // The first append is the upload's, and the second the batch's.
  link_->before = [&, appends = 0, is_crowded = false](Request request) mutable {
    appends += request == Request::kAppend ? 1 : 0;
    if (appends == 2 && request == Request::kRead && !std::exchange(is_crowded, true)) crowd();
    return Fate::kWorks;
  };
  EXPECT_FALSE(a_->Send({TracedBatch("", 0, 10, kToday)}).front().has_value());
  const std::string body = services_.catalog.commits.at(3).body;
  ASSERT_TRUE(FakeLink(services_).Append({services_.catalog.head.cluster}, 1, body).ok());
  EXPECT_EQ(Checked(b_->Count("visits")).at({0, 0}), 10);
  EXPECT_EQ(Send(*a_, 1).counted(), 30);
}

TEST(DiskCacheTest, GivesTheBytesThatItWasGivenOrNone) {
  constexpr uint64_t kChunk = DiskCache::kChunkBytes;
  const std::string folder = testing::TempDir() + "/cache-" + std::to_string(getpid());
  const auto cache = Checked(DiskCache::Open(folder, 4 * kChunk));
  EXPECT_TRUE(std::filesystem::remove(folder));  // It is empty.
  std::mt19937_64 random(1);
  std::string file(3 * kChunk - 5, '\0');
  std::ranges::generate(file, [&] { return static_cast<char>(random()); });
  std::string read(kChunk + 10, '\0');

  cache->Write(1, 0, file);
  ASSERT_TRUE(cache->Read(1, kChunk - 3, read));
  EXPECT_EQ(read, file.substr(kChunk - 3, read.size()));
  EXPECT_FALSE(cache->Read(2, 0, read));
  cache->Write(2, kChunk, std::string_view(file).substr(kChunk));
  EXPECT_FALSE(cache->Read(1, 0, read));  // Its first chunk has made way.
  for (const uint64_t id : {1, 2}) {
    ASSERT_TRUE(cache->Read(id, kChunk + 1, read));
    EXPECT_EQ(read, file.substr(kChunk + 1, read.size()));
  }
}

}  // namespace
}  // namespace headcount::server
