// The engine alone, fed from its own staging memory as the server feeds it.
#include "bench/engine.h"

#include "common/status.h"
#include "engine/cpu/thread_pool.h"

namespace headcount::suite {

std::unique_ptr<Engine> OpenEngine(const Settings& settings, size_t audit_cells) {
  return Must(Engine::Open({.backend = settings.backend == "cpu"    ? Backend::kCpu
                                       : settings.backend == "cuda" ? Backend::kCuda
                                                                    : Backend::kAuto,
                            .audit_cells = audit_cells}));
}

StagedEvents::StagedEvents(Engine& engine, size_t events) : engine_(engine), events_(events) {
  rows_ = std::min({engine.info().apply_rows, engine.info().staging_bytes / 12, events});
  while (buffers_.size() * rows_ < events) buffers_.push_back(Must(engine.NewStaging(12 * rows_)));
}

Batch StagedEvents::BatchOf(size_t buffer) const {
  const char* bytes = buffers_[buffer]->memory().data();
  const size_t rows = std::min(rows_, events_ - buffer * rows_);
  return {.keys = {.form = Column::Form::kInt64, .rows = rows, .fixed = bytes},
          .labels = {{.form = Column::Form::kInt32, .rows = rows, .fixed = bytes + 8 * rows}}};
}

void StagedEvents::Fill(const Workload& keys, const Workload& groups) {
  on_cpu::RunTasks(buffers_.size(), [&](size_t i) {
    const size_t rows = BatchOf(i).rows();
    auto* words = reinterpret_cast<int64_t*>(buffers_[i]->memory().data());
    groups.Fill(i * rows_, {words, rows});
    std::copy_n(words, rows, reinterpret_cast<int32_t*>(words + rows));
    keys.Fill(i * rows_, {words, rows});
  });
}

double StagedEvents::CopyRate() {
  return events_ / Seconds([&] {
           for (size_t i = 0; i < buffers_.size(); ++i) buffers_[i]->Send(12 * BatchOf(i).rows());
           for (const auto& buffer : buffers_) buffer->Wait();
         });
}

double StagedEvents::AddRate(size_t runs) {
  std::vector<double> rates;
  for (size_t run = 0; run < runs; ++run) {
    const auto table = Must(engine_.NewTable({KeyType::kInt, {{"group", LabelType::kInt}}}));
    rates.push_back(events_ / Seconds([&] {
                      buffers_[0]->Send(12 * BatchOf(0).rows());
                      for (size_t i = 0; i < buffers_.size(); ++i) {
                        if (i + 1 < buffers_.size())
                          buffers_[i + 1]->Send(12 * BatchOf(i + 1).rows());
                        const Batch batch = BatchOf(i);
                        Must(table->AddInspected({&batch, 1}, buffers_[i].get(), nullptr));
                      }
                      engine_.Audit();
                    }));
    CountQuery query;
    query.side.sources = {{table}};
    const CountRow row = Must(engine_.Count(query)).rows[0];
    Expect(row.totals.events == events_, "events");
    distinct_ = row.count.distinct;
  }
  return Quantile(rates, 0.5);
}

namespace {

// Each run has a new engine, whose sample fills at once. A server's gains a cell a second.
void AuditCost(const Settings& settings) {
  std::array<std::vector<double>, 2> rates;
  for (int run = 0; run < 4; ++run) {
    const auto engine = OpenEngine(settings, run % 2 == 0 ? 0 : 8);
    StagedEvents events(*engine, settings.events);
    events.Fill({Workload::Shape::kUniform, 0, 1}, {Workload::Shape::kZipf, 1 << 20, 2});

    rates[run % 2].push_back(events.AddRate(1));
  }
  const double without = Quantile(rates[0], 1);
  const double with = Quantile(rates[1], 1);
  Report("audit: Zipf groups with 8 audited cells", Rate(with),
         fmt::format("{:.1f}% under {} with none; target 5%", 100 * (1 - with / without),
                     Rate(without)));
}

// What is left of a call's latency without gRPC and the disk.
void SmallCalls(Engine& engine) {
  const auto table = Must(engine.NewTable({KeyType::kInt, {{"group", LabelType::kInt}}}));
  std::vector<int64_t> keys(1000);
  std::vector<int64_t> groups(keys.size());
  Workload{Workload::Shape::kZipf, 1 << 20, 2}.Fill(0, groups);
  uint64_t rows = 0;
  const double add = MedianSeconds(500, [&] {
    Workload().Fill(std::exchange(rows, rows + keys.size()), keys);
    Must(table->Add({.keys = Column::Of(keys), .labels = {Column::Of(groups)}}));
  });
  Report("small: add 1,000 rows", Millis(add), "");
  CountQuery query;
  query.side = {{{table}}, {{{"group", {int64_t{0}}}}}};
  const double count = MedianSeconds(500, [&] {
    const CountRow row = Must(engine.Count(query)).rows[0];
    Expect(IsNear(row.count.distinct, row.totals.events), "one cell");
  });
  Report("small: count one dense cell", Millis(count), "");
}

}  // namespace

void RunEngine(const Settings& settings) {
  using Shape = Workload::Shape;
  const Workload new_keys{Shape::kUniform, 0, 1};
  const Workload uniform{Shape::kUniform, 1 << 20, 2};
  const auto engine = OpenEngine(settings);
  if (settings.Wants("small")) SmallCalls(*engine);
  if (settings.Wants("audit")) AuditCost(settings);
  for (const auto& [row, groups] :
       {std::pair{"a million uniform groups, from staging", uniform},
        {"a million Zipf groups, from staging", {Shape::kZipf, 1 << 20, 2}}}) {
    if (!settings.Wants(row)) continue;
    StagedEvents events(*engine, settings.events);
    events.Fill(new_keys, groups);
    const double rate = events.AddRate(3);
    Expect(IsNear(events.distinct(), settings.events), row);
    const bool has_copy = engine->info().backend == Backend::kCuda;
    Report(row, Rate(rate),
           has_copy ? "the copy alone " + Rate(events.CopyRate()) + "; target 2500 M/s" : "");
  }
  if (!settings.Wants("skew")) return;

  const size_t count = settings.events / 8;
  StagedEvents events(*engine, count);
  double even = 0;
  const auto measure = [&](const std::string& row, const Workload& keys, const Workload& groups) {
    events.Fill(keys, groups);
    const double rate = events.AddRate(3);
    if (even == 0) even = rate;
    Array<int64_t> all(count);
    keys.Fill(0, all);
    const Census truth = Must(engine->CountExactly(all));
    Expect(IsNear(events.distinct(), truth.distinct), row.c_str());
    Report("skew: " + row, Rate(rate),
           fmt::format("{:.2f} of the uniform rate; target 0.5; keys' entropy {:.1f} bits",
                       rate / even, truth.entropy_bits));
  };
  for (uint64_t words = 1; words < std::size(kEntropyLevels); ++words) {
    measure(fmt::format("keys of bit entropy {}", kEntropyLevels[words]),
            {Shape::kEntropy, words, 1}, uniform);
  }
  measure("one hot key", {Shape::kEntropy, 0, 1}, uniform);
  measure("one hot group", new_keys, {Shape::kUniform, 1, 2});
  measure("one hot key in one hot group", {Shape::kEntropy, 0, 1}, {Shape::kUniform, 1, 2});
}

}  // namespace headcount::suite
