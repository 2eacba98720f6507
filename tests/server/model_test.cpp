// Seeded mixes of everything that can happen to two counters. Every answer must equal that of a
// plain list of events, and both back ends must end with the same segments.
//
// Both start with the dimension "country" and gain "campaign". Both gain rules for rolling up.
#include "tests/engine/model.h"

#include <google/protobuf/text_format.h>

#include "common/status.h"
#include "server/convert.h"
#include "tests/server/rig.h"

namespace headcount::server {
namespace {

constexpr int kPrecision = 7;
constexpr int64_t kRetain = 48 * kHour;
constexpr int64_t kDay = 24 * kHour;

void Put(const Label& label, size_t row, bool is_text, v1::Column& column) {
  if (row % 8 == 0) column.mutable_present()->push_back(0);
  if (label.index() != 0) column.mutable_present()->back() |= static_cast<char>(1 << row % 8);
  if (is_text) return column.add_binaries(label.index() == 0 ? "" : std::get<std::string>(label));
  column.add_ints(label.index() == 0 ? 0 : std::get<int64_t>(label));
}

v1::Batch BatchOf(const std::string& counter, const std::vector<Event>& events, bool has_campaign) {
  v1::Batch batch;
  batch.set_counter(counter);
  batch.set_value_decimals(2);
  for (size_t row = 0; row < events.size(); ++row) {
    const Event& event = events[row];
    Put(event.key, row, false, *batch.mutable_keys());
    Put(event.labels[0], row, true, (*batch.mutable_labels())["country"]);
    if (has_campaign) Put(event.labels[1], row, false, (*batch.mutable_labels())["campaign"]);
    Put(event.time * 1000, row, false, *batch.mutable_times());
    Put(event.value ? Label(*event.value) : Label(), row, false, *batch.mutable_values());
  }
  return batch;
}

bool Has(const Selection& selection, const Event& event) {
  return event.time >= selection.range.start && event.time < selection.range.end &&
         Passes(event, selection.where);
}

std::string TextOf(const Selection& selection) {
  std::string text;
  EXPECT_TRUE(google::protobuf::TextFormat::PrintToString(ToProto(selection), &text));
  return text;
}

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
            value_decimals: 2 }} }})",
          name, retain, is_durable ? 300'000 : 0, kPrecision)));
      events_[name] = {kPrecision, {}};
    }
  }

  void Step() {
    const std::string name = random_.OneIn(3) ? "all" : "recent";
    const int64_t choice = random_.Below(21);
    if (choice == 20) Alter(name);
    if (choice < 9) Ingest(name);
    if (choice == 9 || choice == 10) Delete(name);
    if (choice == 11 || choice == 12) Merge();
    if (choice == 13) rig_->Wait(std::chrono::hours(random_.Below(20)));
    if (choice == 14 && random_.OneIn(2)) Must(rig_->Compact(name));
    if (choice == 15 || choice == 16) rig_->Maintain();
    if (choice == 17 && disk_ != nullptr) Must(rig_->flusher().Snapshot(nullptr));
    if ((choice == 18 || choice == 19) && disk_ != nullptr) Restart();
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
      EXPECT_EQ(Find(name)->table->usage().cells, CellsOf(name).size());
    }
    return checksums;
  }

 private:
  std::shared_ptr<Counter> Find(const std::string& name) {
    return Must(rig_->catalog().Find(name));
  }
  int64_t HoursAgo(int64_t hours) { return (rig_->clock().Now() / kHour - hours) * kHour; }
  bool HasCampaign(const std::string& name) { return Find(name)->schema().dimensions.size() > 1; }

  // From the rules' watermarks alone.
  int64_t WindowOf(const std::string& name, int64_t time) {
    const std::shared_ptr<Counter> counter = Find(name);
    int64_t length = kHour;
    const auto settings = counter->settings.load();
    for (const v1::Rollup& rule : settings->counter().rollups()) {
      if (time < rule.until().seconds()) length = Must(ParseSeconds(rule.window()));
    }
    if (time < counter->watermark) return time / kHour * kHour;
    return std::max(time / length * length, counter->watermark.load());
  }
  bool Cuts(const std::string& name, Span range) {
    return WindowOf(name, range.start) != range.start || WindowOf(name, range.end) != range.end;
  }

  State CellsOf(const std::string& name) {
    std::vector<Event> events = events_[name].events;
    for (Event& event : events) {
      event.time = WindowOf(name, event.time);
      event.labels.resize(HasCampaign(name) ? 2 : 1);
    }
    return ExpectedState(Visits(kPrecision), events);
  }

  void Alter(const std::string& name) {
    const char* changes[] = {R"(add_dimensions { name: "campaign" type: LABEL_TYPE_INT })",
                             R"(rollups { window: "6h" after_seconds: 36000 })",
                             R"(rollups { window: "1d" after_seconds: 72000 })",
                             "stop_rollups: true"};
    Must(rig_->Change(
        fmt::format(R"(alter {{ name: "{}" {} }})", name,
                    changes[HasCampaign(name) ? random_.Below(4) : random_.Below(2)])));
  }

  void Expire() {
    const int64_t watermark = Find("recent")->watermark;
    std::erase_if(events_["recent"].events, [&](const Event& e) { return e.time < watermark; });
  }

  // Most are on time, and some are late, even too late.
  void Ingest(const std::string& name) {
    std::vector<Event> events = RandomVisits(random_, 1 + random_.Below(300), 4);
    const int64_t origin = HoursAgo(random_.OneIn(4) ? random_.Below(60) : 3);
    const bool has_campaign = HasCampaign(name) && !random_.OneIn(4);
    for (Event& event : events) {
      event.time += origin;
      if (!has_campaign) event.labels[1] = {};
    }
    const v1::Ack ack = rig_->Send(BatchOf(name, events, has_campaign)).get().value();
    EXPECT_EQ(ack.absent_dimensions_size(), HasCampaign(name) && !has_campaign ? 1 : 0);
    ASSERT_EQ(ack.code(), 0) << ack.message();
    std::ranges::copy(events, std::back_inserter(events_[name].events));
  }

  // One in four may cut a wide window.
  Selection Choose(const std::string& name, int64_t from) {
    Selection selection{.range = {from, from + (1 + random_.Below(50)) * kHour}};
    if (!random_.OneIn(4)) {
      selection.range = {WindowOf(name, from), WindowOf(name, selection.range.end + kDay)};
    }
    if (!random_.OneIn(3)) selection.where = {RandomFilter(random_, HasCampaign(name))};
    return selection;
  }

  void Delete(const std::string& name) {
    const Selection chosen = Choose(name, HoursAgo(random_.Below(60)));
    const std::string id = std::to_string(random_.Word());
    const absl::Status status =
        rig_->Change(fmt::format(R"(request_id: "{}" erase {{ counter: "{}" selection {{ {} }} }})",
                                 id, name, TextOf(chosen)));
    if (Cuts(name, chosen.range)) return ExpectCut(status);
    Must(status);
    const size_t before = CellsOf(name).size();
    std::erase_if(events_[name].events, [&](const Event& event) { return Has(chosen, event); });
    EXPECT_EQ(rig_->catalog().FindReply("9:" + id).value().cells().cells_removed(),
              before - CellsOf(name).size());
  }

  void Merge() {
    const Selection chosen = Choose("all", HoursAgo(random_.Below(40)));
    const bool replaces = !random_.OneIn(3);
    if (replaces && chosen.range.start < Find("recent")->watermark) return;
    const absl::Status status = rig_->Change(fmt::format(
        R"(merge {{ sources: "recent" target: "all" replace: {0} allow_shrink: {0} selection {{ {1} }} }})",
        replaces, TextOf(chosen)));
    if (Cuts("recent", chosen.range) || (replaces && Cuts("all", chosen.range))) {
      return ExpectCut(status);
    }
    std::vector<Event> moved;
    bool is_source_wider = false;
    for (Event event : events_["recent"].events) {
      if (!Has(chosen, event)) continue;
      const int64_t start = WindowOf("recent", event.time);
      for (int64_t time = start; WindowOf("recent", time) == start; time += kHour) {
        is_source_wider |= WindowOf("all", time) != WindowOf("all", start);
      }
      if (!HasCampaign("all")) event.labels[1] = {};
      moved.push_back(event);
    }
    // A wider window that lies between the source's events is refused too.
    if (is_source_wider || (!status.ok() && IsSourceWiderAnywhere(chosen.range)))
      return ExpectCut(status);
    Must(status);
    std::vector<Event>& target = events_["all"].events;
    if (replaces) std::erase_if(target, [&](const Event& event) { return Has(chosen, event); });
    std::ranges::copy(moved, std::back_inserter(target));
  }

  bool IsSourceWiderAnywhere(Span range) {
    for (int64_t time = range.start; time < range.end; time += kHour) {
      if (WindowOf("all", time) == time && WindowOf("recent", time) != time) return true;
    }
    return false;
  }

  static void ExpectCut(const absl::Status& status) {
    EXPECT_TRUE(Refused(status, absl::StatusCode::kInvalidArgument, "would cut a window"));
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
    ASSERT_TRUE(SameState(StateOf(*table), CellsOf(name))) << name;

    // Sometimes the union of both, of which one may lack a dimension.
    const std::string other = name == "all" ? "recent" : "all";
    std::vector<const ModelTable*> models = {model};
    CountQuery query = QueryOf({table});
    bool has_campaign = HasCampaign(name);
    if (random_.OneIn(3)) {
      models.push_back(&events_[other]);
      query.side.sources.push_back({Find(other)->table});
      has_campaign |= HasCampaign(other);
    }
    query.by = {has_campaign && random_.OneIn(2) ? "campaign" : "country"};
    if (random_.OneIn(2)) query.stepping.every = Period{Period::Unit::kDay, 1};
    if (random_.OneIn(2)) query.side.selection.where = {RandomFilter(random_, has_campaign)};
    const CountResult result = Must(rig_->catalog().engine().Count(query));
    const std::vector<ModelRow> expected =
        Model(models, query.side.selection, query.by, query.stepping).Count(query);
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
  for (int step = 0; step < 150 && !testing::Test::HasFailure(); ++step) {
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
