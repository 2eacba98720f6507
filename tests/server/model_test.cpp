// Seeded mixes of everything that can happen to two counters. Every answer must equal that of a
// plain list of events, and both back ends must end with the same segments.
#include "tests/engine/model.h"

#include "common/status.h"
#include "tests/server/rig.h"

namespace headcount::server {
namespace {

constexpr int kPrecision = 7;
constexpr int64_t kRetain = 48 * kHour;

void Put(const Label& label, size_t row, bool is_text, v1::Column& column) {
  if (row % 8 == 0) column.mutable_present()->push_back(0);
  if (label.index() != 0) column.mutable_present()->back() |= static_cast<char>(1 << row % 8);
  if (is_text) return column.add_binaries(label.index() == 0 ? "" : std::get<std::string>(label));
  column.add_ints(label.index() == 0 ? 0 : std::get<int64_t>(label));
}

v1::Batch BatchOf(const std::string& counter, const std::vector<Event>& events) {
  v1::Batch batch;
  batch.set_counter(counter);
  batch.set_value_decimals(2);
  for (size_t row = 0; row < events.size(); ++row) {
    const Event& event = events[row];
    Put(event.key, row, false, *batch.mutable_keys());
    Put(event.labels[0], row, true, (*batch.mutable_labels())["country"]);
    Put(event.labels[1], row, false, (*batch.mutable_labels())["campaign"]);
    Put(event.time * 1000, row, false, *batch.mutable_times());
    Put(event.value ? Label(*event.value) : Label(), row, false, *batch.mutable_values());
  }
  return batch;
}

struct Chosen {
  std::string text;  // As a v1.Selection.
  std::function<bool(const Event&)> has;
};

class Story {
 public:
  Story(Backend backend, uint64_t seed, bool is_durable)
      : backend_(backend),
        random_(seed),
        cuts_(seed),
        disk_(is_durable ? FakeDisk::With() : nullptr) {
    rig_.emplace(disk_, backend_);
    for (const auto& [name, retain] : {std::pair{"recent", kRetain}, {"all", 0}}) {
      Must(rig_->Change(fmt::format(
          R"(create {{ name: "{}" retain_seconds: {} memory_limit: {} disk_limit: 0 schema {{
            key_type: KEY_TYPE_INT dimensions {{ name: "country" }} window_seconds: 3600 precision: {}
            dimensions {{ name: "campaign" type: LABEL_TYPE_INT }} value_decimals: 2 }} }})",
          name, retain, is_durable ? 300'000 : 0, kPrecision)));
      events_[name] = {kPrecision, {}};
    }
  }

  void Step() {
    const std::string name = random_.OneIn(3) ? "all" : "recent";
    const int64_t choice = random_.Below(20);
    if (choice < 9) Ingest(name);
    if (choice == 9 || choice == 10) Delete(name);
    if (choice == 11 || choice == 12) Merge();
    if (choice == 13) rig_->Wait(std::chrono::hours(random_.Below(20)));
    if (choice == 14 && random_.OneIn(2)) Must(rig_->Compact(name));
    if (choice == 15 || choice == 16) rig_->Maintain();
    if (choice == 17 && disk_ != nullptr) Must(rig_->flusher().Snapshot(nullptr));
    if (choice >= 18 && disk_ != nullptr) Restart();
    Expire();
    for (const char* each : {"recent", "all"}) Check(each);
  }

  // The checksum of each segment's index, which covers its blocks.
  std::multiset<uint64_t> CompactedSegments() {
    std::multiset<uint64_t> checksums;
    for (const char* name : {"recent", "all"}) {
      Must(rig_->Compact(name));
      Expire();
      Check(name);
      for (const auto& segment : Find(name)->table->history()->segments) {
        checksums.insert(segment.item->place.checksum);
      }
      EXPECT_EQ(Find(name)->table->usage().cells, CellsOf(events_[name].events));
    }
    return checksums;
  }

 private:
  std::shared_ptr<Counter> Find(const std::string& name) {
    return Must(rig_->catalog().Find(name));
  }
  int64_t HoursAgo(int64_t hours) { return (rig_->clock().Now() / kHour - hours) * kHour; }
  static size_t CellsOf(const std::vector<Event>& events) {
    return ExpectedState(Visits(kPrecision), events).size();
  }

  void Expire() {
    const int64_t watermark = Find("recent")->watermark;
    std::erase_if(events_["recent"].events, [&](const Event& e) { return e.time < watermark; });
  }

  // Most are on time, and some are late, even too late.
  void Ingest(const std::string& name) {
    std::vector<Event> events = RandomVisits(random_, 1 + random_.Below(300), 4);
    const int64_t origin = HoursAgo(random_.OneIn(4) ? random_.Below(60) : 3);
    for (Event& event : events) event.time += origin;
    const v1::Ack ack = rig_->Send(BatchOf(name, events)).get().value();
    ASSERT_EQ(ack.code(), 0) << ack.message();
    std::ranges::copy(events, std::back_inserter(events_[name].events));
  }

  Chosen Choose(int64_t from) {
    const int64_t end = from + (1 + random_.Below(50)) * kHour;
    const std::string range =
        fmt::format("start {{ seconds: {} }} end {{ seconds: {} }}", from, end);
    const auto within = [=](const Event& event) { return event.time >= from && event.time < end; };
    switch (random_.Below(3)) {
      case 0:
        return {range, within};
      case 1:
        return {range + R"( where { dimension: "country" labels { text: "de" } labels {} })",
                [=](const Event& event) {
                  return within(event) &&
                         (event.labels[0] == Label("de") || event.labels[0] == Label());
                }};
      default:
        return {range + R"( where { dimension: "campaign" labels { number: 7 } exclude: true })",
                [=](const Event& event) { return within(event) && event.labels[1] != Label(7); }};
    }
  }

  void Delete(const std::string& name) {
    const Chosen chosen = Choose(HoursAgo(random_.Below(60)));
    std::vector<Event>& events = events_[name].events;
    const size_t before = CellsOf(events);
    std::erase_if(events, chosen.has);
    const std::string id = std::to_string(random_.Word());
    Must(
        rig_->Change(fmt::format(R"(request_id: "{}" erase {{ counter: "{}" selection {{ {} }} }})",
                                 id, name, chosen.text)));
    EXPECT_EQ(rig_->catalog().FindReply("9:" + id).value().cells().cells_removed(),
              before - CellsOf(events));
  }

  void Merge() {
    const Chosen chosen = Choose(HoursAgo(random_.Below(40)));
    const bool replaces = !random_.OneIn(3);
    Must(rig_->Change(fmt::format(
        R"(merge {{ sources: "recent" target: "all" replace: {0} allow_shrink: {0} selection {{ {1} }} }})",
        replaces, chosen.text)));
    std::vector<Event>& target = events_["all"].events;
    if (replaces) std::erase_if(target, chosen.has);
    std::ranges::copy_if(events_["recent"].events, std::back_inserter(target), chosen.has);
  }

  void Restart() {
    const int64_t now = rig_->clock().Now();
    Must(rig_->catalog().AwaitDurable(nullptr));
    disk_ = FakeDisk::With(disk_->AfterPowerCut(cuts_));
    rig_.emplace(disk_, backend_, now);
  }

  void Check(const std::string& name) {
    const std::shared_ptr<Table> table = Find(name)->table;
    const ModelTable* model = &events_[name];
    ASSERT_TRUE(SameState(StateOf(*table), ExpectedState(Visits(kPrecision), model->events)))
        << name;

    CountQuery query = QueryOf({table}, {random_.OneIn(2) ? "country" : "campaign"});
    if (random_.OneIn(2)) query.stepping.every = Period{Period::Unit::kDay, 1};
    if (random_.OneIn(2)) query.side.selection.where = {{"country", {"us", "d"}, random_.OneIn(2)}};
    const CountResult result = Must(rig_->catalog().engine().Count(query));
    const std::vector<ModelRow> expected =
        Model({&model, 1}, query.side.selection, query.by, query.stepping).Count(query);
    ASSERT_EQ(result.rows.size(), expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_TRUE(Owned(result.LabelOf(i, 0)) == expected[i].group[0]);
      ASSERT_EQ(result.rows[i].count, expected[i].count);
      ASSERT_TRUE(result.rows[i].totals == expected[i].crowd.totals);
    }
  }

  const Backend backend_;
  Random random_;
  std::mt19937_64 cuts_;
  std::shared_ptr<FakeDisk> disk_;
  std::optional<Rig> rig_;
  std::map<std::string, ModelTable> events_;
};

std::multiset<uint64_t> Tell(Backend backend, uint64_t seed, bool is_durable) {
  Story story(backend, seed, is_durable);
  for (int step = 0; step < 120 && !testing::Test::HasFailure(); ++step) {
    SCOPED_TRACE(fmt::format("seed {}, step {}", seed, step));
    story.Step();
  }
  return story.CompactedSegments();
}

TEST(Model, EveryAnswerEqualsThatOfAListOfEvents) {
  for (int seed = 0; seed < Rounds(5) && !HasFailure(); ++seed) {
    EXPECT_FALSE(Tell(Backend::kCpu, seed, seed % 5 != 4).empty());
  }
}

TEST(Cuda, TheModelsStoriesEndInTheSameSegmentsOnBothBackEnds) {
  if (const auto gpu = Engine::Open({.backend = Backend::kCuda}); !gpu.ok()) {
    GTEST_SKIP() << gpu.status();
  }
  for (int seed = 0; seed < Rounds(3) && !HasFailure(); ++seed) {
    EXPECT_EQ(Tell(Backend::kCuda, seed, seed % 3 != 2), Tell(Backend::kCpu, seed, seed % 3 != 2));
  }
}

}  // namespace
}  // namespace headcount::server
