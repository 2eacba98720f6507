// Three servers take batches, deletes, merges and queries, and compact and collect, while requests
// fail, take effect unseen or come late, and while servers stall or die. They change places at
// every request. Each answer must fit what had been sent and acknowledged by then.
#include <spdlog/spdlog.h>

#include "common/status.h"
#include "tests/server/cluster_rig.h"
#include "tests/server/turns.h"

namespace headcount::server {
namespace {

using namespace std::chrono_literals;

constexpr size_t kServers = 3;
constexpr int kActions = 100;
constexpr uint64_t kNever = UINT64_MAX;

// From when a call was first made until its outcome was known, in ticks of the simulation.
struct Period {
  uint64_t start;
  uint64_t end = kNever;
};

struct SentBatch {
  v1::Batch message;
  Period period;
  uint64_t rows;  // That count, for each site.
  int counted = 0;
  bool is_refused = false;  // For sure, and never sent again.
};

struct SentChange {
  std::string text;
  Period period;
  int site = -1;       // Of a delete.
  std::string target;  // Of a merge.
};

class Simulation {
 public:
  explicit Simulation(uint64_t seed) : random_(seed), inline_bytes_(OneIn(2) ? 0 : 1500) {
    // Their own clocks are right, a year ahead and a year behind.
    for (const int64_t days : {0, 365, -365})
      servers_.emplace_back(services_, kToday + days * kDay);
    EXPECT_TRUE(Start(servers_[0]));
    Must(servers_[0].rig->Change(kCreateTraced));
    producer_ = Checked(servers_[0].rig->Open("all")).handle();
  }

  void Disturb() {
    Turns turns(kServers, random_);
    for (size_t s = 0; s < kServers; ++s) {
      const auto pause = [&, s] { turns.Offer(s, OneIn(60) ? Below(400) : 0); };
      servers_[s].link->after = pause;
      servers_[s].link->before = [&, s, pause](Request request) {
        pause();
        return FateOf(servers_[s], request);
      };
    }
    turns.Run([&](size_t s) {
      for (; actions_ < kActions && !testing::Test::HasFailure(); turns.Offer(s)) Act(servers_[s]);
    });
    for (Server& server : servers_) server.link->before = FakeLink(services_).before;
    for (Server& server : servers_) server.link->after = [] {};
    services_.DeliverLate();
  }

  void CheckEnding() {
    for (Server& server : servers_) {
      ASSERT_TRUE(server.rig != nullptr || Start(server));
      server.rig->Collect();
    }
    ClusterRig& first = *servers_[0].rig;
    for (size_t i = 0; i < batches_.size(); ++i) {
      if (!batches_[i].message.producer().empty()) Send(servers_[0], {i});
    }
    for (size_t i = 0; i < changes_.size(); ++i) Change(first, i);
    for (const SentBatch& batch : batches_) {
      EXPECT_TRUE(batch.message.producer().empty() || batch.period.end != kNever);
    }
    // Long enough for the slowest of the collector's work, twice.
    for (const auto pause : {2min, 11min, 2min, 61min, 11min, 2min, 1min}) {
      Advance(pause);
      for (Server& server : servers_) server.rig->Maintain();
    }
    CheckServersAgree();
    CheckFiles();
    EXPECT_LT(services_.catalog.commits.size(), 20);
  }

  // Nothing is deleted while a live file is missing, though other files are due.
  void CheckMissingFile() {
    ClusterRig& rig = *servers_[0].rig;
    for (int round = 0; round < 2; ++round) {
      rig.Send({TracedBatch("", 0, 1, kToday)});
      Must(rig.Compact("visits"));
    }
    const uint64_t live = std::ranges::min(rig.cluster().replica().SurveyFiles().live);
    auto lost = services_.objects.extract(rig.cluster().files().PathOf(live));
    const size_t count = services_.objects.size();
    for (const auto pause : {61min, 11min, 2min}) {
      Advance(pause);
      for (Server& server : servers_) server.rig->Collect();
    }
    EXPECT_EQ(services_.objects.size(), count);
    services_.objects.insert(std::move(lost));
  }

  // No server runs on a catalog that names a deleted file, or on another's store.
  void CheckWrongCatalogs() {
    const FakeCatalog right = services_.catalog;
    const auto objects = services_.objects;
    for (const FakeCatalog& wrong : {old_catalog_, FakeCatalog()}) {
      services_.catalog = wrong;
      Server& server = servers_[0];
      auto joined = ClusterRig::Join(server.link, server.clock, inline_bytes_);
      if (wrong.head.cluster != 0 && joined.ok()) {
        EXPECT_EQ((*joined)->Count("visits").status(), absl::OkStatus());
        continue;
      }
      EXPECT_TRUE(absl::IsFailedPrecondition(joined.status())) << joined.status();
    }
    services_.catalog = old_catalog_;
    if (old_catalog_.head.head < right.head.head) {
      EXPECT_TRUE(absl::IsFailedPrecondition(servers_[1].rig->Count("visits").status()));
    }
    EXPECT_EQ(services_.objects, objects);
  }

 private:
  struct Server {
    Server(FakeServices& services, int64_t now)
        : clock(now), link(std::make_shared<FakeLink>(services)) {}

    ManualClock clock;
    std::shared_ptr<FakeLink> link;
    std::unique_ptr<ClusterRig> rig;
    bool is_dead = false;
  };

  uint64_t Below(uint64_t end) { return random_() % end; }
  bool OneIn(uint64_t count) { return Below(count) == 0; }
  static void Must(const absl::Status& status) { EXPECT_EQ(status, absl::OkStatus()); }
  // Whether it worked. Only a fault, or a conflict, may keep it from working.
  static bool Worked(const absl::Status& status) {
    EXPECT_TRUE(status.ok() || absl::IsUnavailable(status) || absl::IsAborted(status)) << status;
    return status.ok();
  }

  Fate FateOf(Server& server, Request request) {
    server.is_dead |= OneIn(200);
    if (server.is_dead) return Fate::kIsLost;
    if (OneIn(50)) services_.DeliverLate();
    const bool writes = request == Request::kAppend || request == Request::kPut;
    return OneIn(writes ? 8 : 30) ? static_cast<Fate>(1 + Below(3)) : Fate::kWorks;
  }

  void Advance(std::chrono::seconds time) {
    services_.clock.Advance(time);
    for (Server& server : servers_) server.clock.Advance(time);
  }

  bool Start(Server& server) {
    server.is_dead = false;
    auto joined = ClusterRig::Join(server.link, server.clock, inline_bytes_);
    if (!Worked(joined.status())) return false;
    server.rig = *std::move(joined);
    return true;
  }

  void Act(Server& server) {
    if (++actions_ == kActions / 2) old_catalog_ = services_.catalog;
    if (OneIn(3)) Advance(std::chrono::seconds(Below(OneIn(3) ? 900 : 10)));
    if (server.rig != nullptr || Start(server)) {
      ClusterRig& rig = *server.rig;
      const uint64_t choice = Below(20);
      if (choice < 6) Send(server, ChooseBatches());
      if (choice >= 6 && choice < 9) Change(rig, ChooseChange());
      if (choice >= 9 && choice < 12) Query(rig, "visits", ++tick_);
      if (choice == 12) Worked(rig.Compact("visits"));
      if (choice >= 13 && choice < 16) rig.Maintain();
      if (choice >= 16) rig.Collect();
    }
    if (server.is_dead) server.rig = nullptr;
  }

  // New ones, and some that have been sent before or are under way on another server.
  std::vector<size_t> ChooseBatches() {
    std::vector<size_t> chosen;
    for (uint64_t left = 1 + Below(3); left > 0; --left) {
      const size_t recent = batches_.size() - 1 - Below(4);
      if (OneIn(3) && recent < batches_.size() && !batches_[recent].message.producer().empty()) {
        chosen.push_back(recent);
        continue;
      }
      const auto rows = static_cast<int>(1 + Below(30));
      const int64_t days_ago = OneIn(8) ? 100 : static_cast<int64_t>(Below(2));
      chosen.push_back(batches_.size());
      batches_.push_back({TracedBatch(OneIn(5) ? "" : producer_, static_cast<int>(batches_.size()),
                                      rows, kToday - days_ago * kDay),
                          {++tick_},
                          days_ago == 100 ? 0 : static_cast<uint64_t>(rows)});
    }
    return chosen;
  }

  void Send(Server& server, const std::vector<size_t>& chosen) {
    std::vector<v1::Batch> messages;
    messages.reserve(chosen.size());
    for (const size_t i : chosen) messages.push_back(batches_[i].message);
    const auto acks = server.rig->Send(messages, [&] {
      return server.is_dead ? absl::CancelledError("it has died") : absl::OkStatus();
    });
    for (size_t i = 0; i < chosen.size(); ++i) {
      SentBatch& batch = batches_[chosen[i]];
      if (!acks[i]) continue;
      if (!Worked({static_cast<absl::StatusCode>(acks[i]->code()), acks[i]->message()})) {
        batch.is_refused = batch.message.producer().empty();
        continue;
      }
      batch.period.end = std::min(batch.period.end, ++tick_);
      if (acks[i]->repeat()) continue;
      EXPECT_EQ(++batch.counted, 1) << "batch " << chosen[i];
      EXPECT_EQ(acks[i]->counted(), kSites * batch.rows);
    }
  }

  size_t ChooseChange() {
    if (!changes_.empty() && OneIn(3)) return changes_.size() - 1;
    SentChange& change = changes_.emplace_back(fmt::format(R"(request_id: "{}" )", changes_.size()),
                                               Period{++tick_});
    if (OneIn(3)) {
      change.target = fmt::format("copy{}", changes_.size());
      change.text += fmt::format(R"(merge {{ sources: "visits" target: "{}" }})", change.target);
    } else {
      change.site = static_cast<int>(Below(kSites));
      change.text += fmt::format(R"(erase {{ counter: "visits" selection {{
        where {{ dimension: "site" labels {{ number: {} }} }} }} }})",
                                 change.site);
    }
    return changes_.size() - 1;
  }

  void Change(ClusterRig& rig, size_t i) {
    if (!Worked(rig.Change(changes_[i].text))) return;
    SentChange& change = changes_[i];
    change.period.end = std::min(change.period.end, ++tick_);
    if (!change.target.empty()) Query(rig, change.target, change.period.start, change.period.end);
  }

  // Its answer must be that of some moment in the period, which by default ends with the query.
  std::optional<Traced> Query(ClusterRig& rig, const std::string& counter, uint64_t start,
                              uint64_t end = kNever) {
    absl::StatusOr<Traced> answer = rig.Count(counter);
    if (!Worked(answer.status())) return std::nullopt;
    const Period query{start, std::min(end, ++tick_)};
    for (int number = 0; number < std::ssize(batches_); ++number) {
      for (int site = 0; site < kSites; ++site) {
        const SentBatch& batch = batches_[number];
        bool may_lack = batch.period.end > query.start;
        bool must_lack = batch.is_refused || batch.period.start > query.end;
        for (const SentChange& change : changes_) {
          if (change.site != site) continue;
          may_lack |= change.period.end > batch.period.start && change.period.start < query.end;
          must_lack |= batch.period.end < change.period.start && change.period.end < query.start;
        }
        const auto found = answer->find({number, site});
        const uint64_t events = found == answer->end() ? 0 : found->second;
        EXPECT_TRUE((events == 0 && may_lack) || events == (must_lack ? 0 : batch.rows))
            << counter << " has " << events << " events of batch " << number << " at site " << site;
      }
    }
    return *std::move(answer);
  }

  void CheckServersAgree() {
    // One that starts now has nothing cached, so it also shows that no file is lost.
    servers_[2].rig = nullptr;
    ASSERT_TRUE(Start(servers_[2]));
    const std::optional<Traced> first = Query(*servers_[0].rig, "visits", ++tick_);
    EXPECT_TRUE(first.has_value());
    for (Server& server : servers_) EXPECT_EQ(Query(*server.rig, "visits", ++tick_), first);
    for (size_t i = 0; i < changes_.size(); ++i) Change(*servers_[2].rig, i);

    RangeSet sent;
    for (const SentBatch& batch : batches_) {
      sent.Add({batch.message.positions().first(), batch.message.positions().end()});
    }
    RangeSet applied;
    for (const v1::Producer producer = Checked(servers_[2].rig->Open("all"));
         const v1::Range& range : producer.applied()) {
      applied.Add({range.first(), range.end()});
    }
    EXPECT_TRUE(applied.Within() == sent.Within());
  }

  void CheckFiles() {
    Cluster& cluster = servers_[2].rig->cluster();
    const Replica::Files files = cluster.replica().SurveyFiles();
    std::set<std::string> live = {"CLUSTER"};
    for (const uint64_t id : files.live) live.insert(cluster.files().PathOf(id));
    std::set<std::string> stored;
    for (const auto& [name, bytes] : services_.objects) stored.insert(name);
    EXPECT_EQ(stored, live);
    EXPECT_TRUE(files.idle.empty());
  }

  std::mt19937_64 random_;
  const size_t inline_bytes_;
  FakeServices services_{kToday};
  std::deque<Server> servers_;
  std::string producer_;
  int actions_ = 0;
  uint64_t tick_ = 0;
  std::deque<SentBatch> batches_;
  std::deque<SentChange> changes_;
  FakeCatalog old_catalog_;
};

// HEADCOUNT_SEED gives the first seed.
TEST(ClusterSimulation, AnswersFitAndNoFileIsLostOrLeft) {
  spdlog::set_level(spdlog::level::off);
  const char* given = std::getenv("HEADCOUNT_SEED");
  const int first = given != nullptr ? std::stoi(given) : 0;
  for (int seed = first; seed < first + Rounds(60) && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Simulation simulation(seed);
    simulation.Disturb();
    if (!HasFailure()) simulation.CheckEnding();
    if (!HasFailure()) simulation.CheckMissingFile();
    if (!HasFailure()) simulation.CheckWrongCatalogs();
    if (HasFailure()) ADD_FAILURE() << "the first to fail";
  }
}

}  // namespace
}  // namespace headcount::server
