// Random queries over random events, which lie in segments and in frozen and hot tables. Each
// answer must equal the model's, that of the CPU back end with only hot tables, and the one given
// with so little free memory that the work is cut into many slices.
#include <algorithm>
#include <cmath>
#include <set>

#include "tests/engine/model.h"
#include "tests/rounds.h"

namespace headcount {
namespace {

constexpr int64_t kHours = 120;
constexpr int64_t kOrigin = 1'709'942'400;  // 2024-03-09, a day before New York's clocks change.

template <typename Row>
Group GroupOf(const Rows<Row>& result, size_t row) {
  Group group;
  for (size_t d = 0; d < result.by.size(); ++d) group.push_back(Owned(result.LabelOf(row, d)));
  return group;
}

// Every number of an answer, so that two can be compared.
template <typename Row>
std::vector<double> Numbers(const std::vector<Estimate>& estimates, const Rows<Row>& result) {
  std::vector<double> numbers;
  for (size_t row = 0; row < result.rows.size(); ++row) {
    for (const Label& label : GroupOf(result, row)) numbers.push_back(std::hash<Label>()(label));
  }
  for (const Estimate& e : estimates) {
    numbers.insert(numbers.end(), {1.0 * e.distinct, 1.0 * e.lower, 1.0 * e.upper, e.relative_error,
                                   1.0 * e.exact});
  }
  return numbers;
}
std::vector<double> Numbers(const CountResult& result) {
  std::vector<Estimate> all;
  for (const CountRow& row : result.rows) {
    all.insert(all.end(), {{row.step, row.group, row.totals.events}, row.count});
  }
  for (const Parts& parts : result.arrivals) all.insert(all.end(), parts.of, parts.of + kParts);
  return Numbers(all, result);
}
std::vector<double> Numbers(const OverlapResult& result) {
  std::vector<Estimate> all;
  for (const OverlapRow& row : result.rows) {
    all.insert(all.end(), {{row.step, row.group}, row.a, row.b, row.either});
    all.insert(all.end(), row.parts.of, row.parts.of + kParts);
  }
  return Numbers(all, result);
}
std::vector<double> Numbers(const DistributionResult& result) {
  std::vector<double> numbers(result.quantiles.begin(), result.quantiles.end());
  numbers.insert(numbers.end(), result.bins.begin(), result.bins.end());
  numbers.push_back(result.entropy_bits);
  return numbers;
}

auto Ask(Engine& engine, const CountQuery& query) { return engine.Count(query); }
auto Ask(Engine& engine, const OverlapQuery& query) { return engine.Overlap(query); }
auto Ask(Engine& engine, const DistributionQuery& query) { return engine.Distribution(query); }

class PropertyTest : public EngineTest {
 protected:
  void SetUp() override {
    EngineTest::SetUp();
    if (IsSkipped()) return;
    reference_ = Must(Engine::Open({Backend::kCpu, kMemoryLimit}));
    for (const int precision : {9, 9, 7}) {
      ModelTable model{precision, RandomVisits(random_, 3000, kHours)};
      for (Event& event : model.events) event.time += kOrigin;
      const auto table = NewTable(Visits(precision));
      twins_[table] = Must(reference_->NewTable(Visits(precision)));
      const auto add = [&](size_t begin, size_t end) {
        AddEvents(*table, std::span(model.events).subspan(begin, end - begin));
      };
      add(0, 1500);
      if (!tables_.empty()) Must(table->Compact());
      add(1500, 2200);
      if (!tables_.empty()) table->Freeze();
      add(2200, 3000);
      if (tables_.size() == 2) Must(table->Compact());
      AddEvents(*twins_[table], model.events);
      tables_.push_back(table);
      models_[table] = std::move(model);
    }
    if (!absl::LoadTimeZone("America/New_York", &zone_)) zone_ = absl::FixedTimeZone(-5 * kHour);
  }

  template <typename T>
  T Any(std::initializer_list<T> choices) {
    return choices.begin()[random_.Below(choices.size())];
  }

  Side RandomSide() {
    Side side;
    random_.Shuffle(tables_);
    for (size_t i = Any({1, 1, 2, 3}); i > 0; --i) side.sources.push_back({tables_[i - 1]});
    for (int left = Any({0, 0, 1, 1, 2, 3}); left > 0; --left) {
      side.selection.where.push_back(RandomFilter(random_));
    }
    const int64_t start = kOrigin + (random_.Below(kHours) - kHours / 3) * kHour;
    if (random_.OneIn(2)) side.selection.range.start = start;
    if (random_.OneIn(2)) side.selection.range.end = start + Any({1, 3, 30, 100}) * kHour;
    return side;
  }

  template <typename Kind>
  Kind RandomQuery() {
    Kind query;
    query.side = RandomSide();
    query.by = Any<std::vector<std::string>>(
        {{}, {"country"}, {"campaign"}, {"country", "campaign"}, {"campaign", "country"}});
    return query;
  }

  Stepping RandomStepping() {
    using enum Period::Unit;
    if (random_.OneIn(4)) return {};
    return {Any<Period>({{kSecond, kHour},
                         {kSecond, 2 * kHour},
                         {kSecond, 7 * kHour},
                         {kDay, 1},
                         {kDay, 2},
                         {kWeek, 1},
                         {kMonth, 1}}),
            random_.OneIn(2) ? zone_ : absl::UTCTimeZone()};
  }

  Model ModelOf(const Side& side, std::span<const std::string> by, const Stepping& stepping = {}) {
    std::vector<const ModelTable*> tables;
    for (const Source& source : side.sources) tables.push_back(&models_.at(source.table));
    return {tables, side.selection, by, stepping};
  }

  // Asks in all three ways.
  template <typename Kind>
  auto Answer(Kind query) {
    int polls = 0;
    query.interrupted = [&] {
      ++polls;
      return absl::OkStatus();
    };
    auto result = Must(Ask(*engine_, query));
    for (int64_t room = 64 << 10, usual = polls;; room += room / 2) {
      Budget& budget = engine_->budget();
      Charge hog;
      hog.Add(budget, static_cast<int64_t>(budget.limit() - budget.used()) - room);
      polls = 0;
      auto cramped = Ask(*engine_, query);
      if (absl::IsResourceExhausted(cramped.status())) continue;
      EXPECT_TRUE(Numbers(Must(std::move(cramped))) == Numbers(result))
          << "with " << room << " bytes";
      split_ += polls > usual ? 1 : 0;
      break;
    }
    for (Source& source : query.side.sources) source.table = twins_.at(source.table);
    if constexpr (std::is_same_v<Kind, OverlapQuery>) {
      for (Source& source : query.b.sources) source.table = twins_.at(source.table);
    }
    EXPECT_TRUE(Numbers(Must(Ask(*reference_, query))) == Numbers(result)) << "on the CPU";
    return result;
  }

  void Check(const Estimate& estimate, uint64_t truth) {
    EXPECT_TRUE(Covers(estimate, estimate.distinct));
    if (estimate.exact) {
      EXPECT_EQ(estimate, Exactly(truth));
    } else if (intervals_.emplace(truth, estimate.lower, estimate.upper).second) {
      covered_ += Covers(estimate, truth) ? 1 : 0;
    }
  }

  // Gives the size of the union.
  uint64_t CheckParts(const Parts& parts, const Crowd& a, const Crowd& b) {
    std::vector<int64_t> both;
    std::ranges::set_intersection(a.keys, b.keys, std::back_inserter(both));
    const size_t truth[] = {a.keys.size() - both.size(), b.keys.size() - both.size(), both.size()};
    for (int i = 0; i < kParts; ++i) {
      EXPECT_TRUE(parts.of[i].exact || !a.Count().exact || !b.Count().exact);
      Check(parts.of[i], truth[i]);
    }
    return truth[kOnlyA] + b.keys.size();
  }

  void CheckTallies() const {
    if (Rounds(200) < 200) return;  // Too few to judge.
    ASSERT_GT(intervals_.size(), 1000);
    std::printf("%zu of %zu intervals cover the truth; %d queries were split\n", covered_,
                intervals_.size(), split_);
    EXPECT_GE(covered_, intervals_.size() * 93 / 100);
    EXPECT_GT(split_, 10);
  }

  Random random_{1};

 private:
  std::unique_ptr<Engine> reference_;
  std::vector<std::shared_ptr<Table>> tables_;
  std::map<std::shared_ptr<Table>, std::shared_ptr<Table>> twins_;
  std::map<std::shared_ptr<Table>, ModelTable> models_;
  absl::TimeZone zone_;
  std::set<std::tuple<uint64_t, uint64_t, uint64_t>> intervals_;
  size_t covered_ = 0;
  int split_ = 0;
};
HEADCOUNT_ON_BOTH_BACKENDS(PropertyTest);

TEST_P(PropertyTest, Counts) {
  for (int round = 0; round < Rounds(400) && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    using enum Period::Unit;
    auto query = RandomQuery<CountQuery>();
    query.stepping = RandomStepping();
    if (query.stepping.every && random_.OneIn(3)) {
      query.stepping.cumulative = true;
    } else if (query.stepping.every && random_.OneIn(2)) {
      query.stepping.rolling =
          Any<Period>({{kSecond, 3 * kHour}, {kSecond, 50 * kHour}, {kDay, 1}, {kDay, 3}});
    }
    query.top = Any({0, 0, 0, 1, 3, 100});
    query.measure = Any({Measure::kDistinct, Measure::kEvents, Measure::kSum});
    query.at_least = Any({0, 0, 0, 1, 10, 200});
    query.limit = Any({0, 0, 0, 1, 5, 150});

    const CountResult result = Answer(query);
    const Model model = ModelOf(query.side, query.by, query.stepping);
    const std::vector<ModelRow> expected = model.Count(query);
    ASSERT_TRUE(result.timeline.steps == model.steps());
    ASSERT_EQ(result.rows.size(), expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
      const CountRow& row = result.rows[i];
      ASSERT_TRUE(result.timeline.steps[row.step] == expected[i].step) << i;
      ASSERT_TRUE(GroupOf(result, i) == expected[i].group) << i;
      ASSERT_TRUE(row.totals == expected[i].crowd.totals) << i;
      ASSERT_EQ(row.count, expected[i].count) << i;
      Check(row.count, expected[i].crowd.keys.size());
      if (query.stepping.cumulative) {
        CheckParts(result.arrivals.at(i), expected[i].earlier, expected[i].own);
      }
    }
  }
  CheckTallies();
}

TEST_P(PropertyTest, Overlaps) {
  for (int round = 0; round < Rounds(200) && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    auto query = RandomQuery<OverlapQuery>();
    query.b = RandomSide();
    query.stepping = RandomStepping();
    const OverlapResult result = Answer(query);
    const Model first = ModelOf(query.side, query.by);
    const Model second = ModelOf(query.b, query.by, query.stepping);
    std::map<Group, Crowd> cohorts;
    for (const Model* model : {&first, &second}) {
      for (const Group& group : model->Groups()) cohorts[group] = first.CrowdOf(group, {});
    }
    ASSERT_TRUE(result.timeline.steps == second.steps());
    ASSERT_EQ(result.rows.size(), cohorts.size() * second.steps().size());
    size_t i = 0;
    for (const Span& step : second.steps()) {
      for (const auto& [group, a] : cohorts) {
        ASSERT_TRUE(GroupOf(result, i) == group) << i;
        const OverlapRow& row = result.rows[i++];
        const Crowd b = second.CrowdOf(group, step);
        ASSERT_EQ(row.a, a.Count());
        ASSERT_EQ(row.b, b.Count());
        EXPECT_TRUE(row.either.exact || !row.a.exact || !row.b.exact);
        Check(row.either, CheckParts(row.parts, a, b));
      }
    }
  }
  CheckTallies();
}

TEST_P(PropertyTest, CohortsAndStepsThroughBothSides) {
  for (int round = 0; round < Rounds(40) && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    auto query = RandomQuery<OverlapQuery>();
    query.b = RandomSide();
    query.b.selection.range =
        query.side.selection.range = {kOrigin - 20 * kHour, kOrigin + 70 * kHour};
    query.stepping = {Period{Period::Unit::kSecond, Any({9, 20}) * kHour}};
    query.pairing = Any({Pairing::kSameStep, Pairing::kEarlierSteps});
    query.reach = Any({0U, 2U, UINT32_MAX});
    const OverlapResult result = Answer(query);
    const Model a = ModelOf(query.side, query.by, query.stepping);
    const Model b = ModelOf(query.b, query.by, query.stepping);
    std::set<Group> groups;
    for (const Model* model : {&a, &b})
      std::ranges::copy(model->Groups(), std::inserter(groups, groups.end()));
    const size_t reach = query.pairing == Pairing::kSameStep ? 0 : query.reach;
    size_t i = 0;
    for (size_t first = 0; first < a.steps().size(); ++first) {
      for (size_t later = first; later < b.steps().size() && later - first <= reach; ++later) {
        for (const Group& group : groups) {
          const OverlapRow& row = result.rows.at(i);
          ASSERT_TRUE(GroupOf(result, i++) == group && row.step_of_a == first && row.step == later);
          const Crowd cohort = a.CrowdOf(group, a.steps()[first]);
          const Crowd crowd = b.CrowdOf(group, b.steps()[later]);
          ASSERT_EQ(row.a, cohort.Count());
          ASSERT_EQ(row.b, crowd.Count());
          CheckParts(row.parts, cohort, crowd);
        }
      }
    }
    ASSERT_EQ(i, result.rows.size());
  }
}

TEST_P(PropertyTest, ExtractsByStep) {
  for (int round = 0; round < Rounds(60) && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    auto query = RandomQuery<ExtractQuery>();
    query.max_precision = 7;
    query.stepping = RandomStepping();
    if (!query.stepping.every) continue;
    const Model model = ModelOf(query.side, query.by, query.stepping);
    std::vector<Event> events = model.Events();
    for (Event& event : events) {
      event.time = std::ranges::upper_bound(model.steps(), event.time, {}, &Span::end)->start;
    }
    EXPECT_TRUE(SameState(StateOf(Extract(query)), ExpectedState(Visits(7), events)));
  }
}

TEST_P(PropertyTest, Distributions) {
  for (int round = 0; round < Rounds(60) && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    auto query = RandomQuery<DistributionQuery>();
    if (query.by.empty()) continue;
    query.quantiles = {0, 0.25, 0.5, 0.9, 1};
    const DistributionResult result = Answer(query);
    const std::vector<ModelRow> rows = ModelOf(query.side, query.by).Count({});
    ASSERT_EQ(result.groups, rows.size());
    if (rows.empty()) continue;

    DistributionResult expected{.bins = std::vector<uint64_t>(65)};
    std::multiset<uint64_t> counts;
    for (const ModelRow& row : rows) {
      expected.events += row.crowd.totals.events;
      expected.exact &= row.count.exact;
      ++expected.bins[std::bit_width(row.count.distinct)];
      counts.insert(row.count.distinct);
      const double share = 1.0 * row.crowd.totals.events / result.events;
      expected.entropy_bits -= share * std::log2(share);
    }
    for (const size_t percent : {0, 25, 50, 90, 100}) {
      const size_t groups = std::max<size_t>(1, (percent * rows.size() + 99) / 100);
      expected.quantiles.push_back(*std::next(counts.begin(), groups - 1));
    }
    EXPECT_EQ(result.events, expected.events);
    EXPECT_EQ(result.exact, expected.exact);
    EXPECT_EQ(result.bins, expected.bins);
    EXPECT_EQ(result.quantiles, expected.quantiles);
    EXPECT_NEAR(result.entropy_bits, expected.entropy_bits, 1e-9);
  }
}

TEST_P(PropertyTest, RollUpsEqualADirectIngest) {
  for (int round = 0; round < Rounds(60) && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    auto query = RandomQuery<ExtractQuery>();
    query.window_seconds = Any({0, 1, 5, 24}) * kHour;
    query.max_precision = Any({4, 7, 18});
    Schema schema = Visits(query.max_precision);
    for (const Source& source : query.side.sources) {
      schema.precision = std::min(schema.precision, source.table->schema().precision);
    }
    // Otherwise each cell has the precision of the tables that it happens to draw on.
    if (query.side.sources.size() > 1) query.max_precision = schema.precision;
    schema.window_seconds = query.window_seconds;
    const std::vector<Event> events = ModelOf(query.side, query.by).Events();
    EXPECT_TRUE(SameState(StateOf(Extract(query)), ExpectedState(schema, events)));
  }
}

}  // namespace
}  // namespace headcount
