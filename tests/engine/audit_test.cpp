// The engine's exact counts, against counts made here.
#include <cmath>
#include <set>

#include "client/workload/workload.h"
#include "tests/engine/events.h"

namespace headcount {
namespace {

using AuditTest = EngineTest;
HEADCOUNT_ON_BOTH_BACKENDS(AuditTest);

std::vector<int64_t> Draw(const Workload& workload, uint64_t first_row, size_t rows) {
  std::vector<int64_t> numbers(rows);
  workload.Fill(first_row, numbers);
  return numbers;
}

TEST_P(AuditTest, ASingleCellIsCountedExactlyUntilItOutgrowsTheSample) {
  // Small batches are sorted; large ones first go down the single-cell path.
  for (const auto& [rows, bound] :
       {std::pair{300, 5000}, std::pair{6000, 700}, std::pair{20'000, 0}}) {
    Reopen(kMemoryLimit, 1);
    const auto table = NewTable(Ungrouped(12));
    std::set<int64_t> seen;
    size_t findings = 0;
    for (uint64_t round = 0; round < 16; ++round) {
      const uint64_t size = bound * (round + 1) / 4;
      const auto keys = Draw({Workload::Shape::kUniform, size, 1}, round * rows, rows);
      AddKeys(*table, keys);
      seen.insert(keys.begin(), keys.end());
      const AuditReport report = engine_->Audit();
      const bool is_audited = seen.size() > 512 && seen.size() <= 1 << 18;
      ASSERT_EQ(report.cells, is_audited ? 1 : 0) << rows << " rows, round " << round;
      ASSERT_EQ(report.findings.size(), report.cells);
      if (!is_audited) continue;
      EXPECT_EQ(report.findings[0].exact, seen.size());
      EXPECT_EQ(report.findings[0].estimate, Total({table}).count);
      ++findings;
    }
    EXPECT_GT(findings, 10);
  }
}

TEST_P(AuditTest, ManyCellsAreSampledAndCountedExactly) {
  Reopen(kMemoryLimit, 3);
  const auto table = NewTable(Grouped(9));
  Random random(2);
  std::vector<std::set<int64_t>> seen(20);
  for (int round = 0; round < 8; ++round) {
    std::vector<Event> events(1000);
    for (Event& event : events) {
      const int64_t group = random.Below(seen.size());
      event.labels = {group};
      if (!random.OneIn(10)) event.key = *seen[group].insert(random.Below(400 + 50 * group)).first;
    }
    AddEvents(*table, events);
  }
  const CountResult counts = Must(engine_->Count(QueryOf({table}, {"group"})));
  const AuditReport report = engine_->Audit();
  ASSERT_EQ(report.findings.size(), 3);
  for (const AuditFinding& finding : report.findings) {
    EXPECT_TRUE(std::ranges::any_of(counts.rows, [&](const CountRow& row) {
      return row.count == finding.estimate && seen[row.group].size() == finding.exact;
    }));
  }
  EXPECT_TRUE(engine_->Audit().findings.empty());
}

TEST_P(AuditTest, ACellWhoseHistoryIsIncompleteLeavesTheSample) {
  Reopen(kMemoryLimit, 4);
  auto table = NewTable(Grouped(8));
  const auto turn_dense = [&](int64_t group) {
    AddKeys(*table, Sequence(0, 100), std::vector<int64_t>(100, group));
    EXPECT_EQ(engine_->Audit().cells, 1);
  };
  turn_dense(0);
  Must(table->Absorb(DumpOf(*table), {}, nullptr));
  EXPECT_EQ(engine_->Audit().cells, 0);
  turn_dense(1);
  Must(table->Erase({{{"group", {0}}}}));
  EXPECT_EQ(engine_->Audit().cells, 0);
  turn_dense(2);
  table.reset();
  EXPECT_EQ(engine_->Audit().cells, 0);
}

TEST_P(AuditTest, ACensusEqualsAPlainCount) {
  EXPECT_EQ(Must(engine_->CountExactly({})).distinct, 0);
  for (const char* name : {"sequential", "uniform:5000", "zipf", "runs:9", "entropy:0.201"}) {
    const auto keys = Draw(Must(Workload::Parse(name, 3)), 0, 50'000);
    std::map<int64_t, double> shares;
    for (const int64_t key : keys) shares[key] += 1.0 / 50'000;
    double entropy = 0;
    for (const auto& [key, share] : shares) entropy -= share * std::log2(share);
    const Census census = Must(engine_->CountExactly(keys));
    EXPECT_EQ(census.distinct, shares.size()) << name;
    EXPECT_NEAR(census.entropy_bits, entropy, 1e-8) << name;
  }
}

// No sample can show more bits than the logarithm of its size, so the keys are cut to 16 bits,
// whose entropy must then be the level's.
TEST_P(AuditTest, MeasuredEntropyRisesWithTheLevel) {
  double previous = -1;
  for (const std::string level : {"0", "0.201", "0.337", "0.544", "0.811", "1"}) {
    auto keys = Draw(Must(Workload::Parse("entropy:" + level, 4)), 0, 1 << 18);
    for (int64_t& key : keys) key &= 0xffff;
    const double bits = Must(engine_->CountExactly(keys)).entropy_bits;
    EXPECT_GT(bits, previous) << level;
    EXPECT_NEAR(bits / 16, std::stod(level), 0.02);
    previous = bits;
  }
}

}  // namespace
}  // namespace headcount
