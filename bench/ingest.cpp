// Ingest through gRPC, beside what gRPC alone carries.
#include <thread>

#include "bench/bare.h"
#include "bench/streams.h"

namespace headcount::suite {
namespace {

constexpr int kRuns = 3;
constexpr std::chrono::milliseconds kPacedTime(1500);

// The median rate, and then the latency at half of the lesser of that and the target.
void Measure(const Settings& settings, const char* row, const Stream& stream, bool is_durable,
             double target) {
  const int connections =
      stream.producers > 1
          ? stream.producers
          : static_cast<int>(std::clamp(std::thread::hardware_concurrency() / 2, 1U, 8U));
  const double ceiling = BareStreamRate(stream.batch_bytes, connections) / stream.batch_bytes *
                         stream.batches[0].keys.rows;
  const Daemon daemon(settings, is_durable);
  std::vector<double> rates;
  for (int run = 0; run < kRuns; ++run) {
    rates.push_back(Send(daemon.client(), stream, "flat").rate);
    if (run == 0) Must(CheckCounter(daemon.client(), "flat", *stream.events));
    Must(daemon.client().Drop("flat"));
  }
  const double rate = Quantile(rates, 0.5);
  Report(
      row, Rate(rate),
      fmt::format("{:.0f}% of bare gRPC, {}; target {}; runs from {} to {}", 100 * rate / ceiling,
                  Rate(ceiling), Rate(target), Rate(Quantile(rates, 0)), Rate(Quantile(rates, 1))));

  const double half = std::min(rate, target) / 2;
  Sent paced;
  {
    const std::jthread sender([&](const std::stop_token& stop) {
      paced = Send(daemon.client(), stream, "paced", half, stop);
    });
    std::this_thread::sleep_for(kPacedTime);
  }
  Report("  p99 from send to ack at " + Rate(half), Millis(Quantile(paced.latencies, 0.99)),
         "median " + Millis(Quantile(paced.latencies, 0.5)) + "; target 50 ms");
}

void MeasureManyCounters(const Settings& settings, const char* row) {
  Stream stream = IntStream(settings.events / 4, "", 1000);
  stream.producers = 64;
  const Daemon daemon(settings, true);
  const double into_one = Send(daemon.client(), stream, "one").rate;
  stream.counters = 512;
  const double rate = Send(daemon.client(), stream, "many").rate;
  uint64_t events = 0;
  for (int i = 0; i < stream.counters; ++i) {
    v1::CountRequest request;
    request.add_counters(fmt::format("many{}", i));
    events += Must(daemon.client().Count(request)).rows(0).events();
  }
  Expect(events == stream.events->keys.size(), row);
  Report(row, Rate(rate),
         fmt::format("{:.0f}% of the rate into one, {}; target 75%", 100 * rate / into_one,
                     Rate(into_one)));
}

void MeasureSmallCalls(const Settings& settings) {
  const double ceiling = BareUnaryRate();
  const Daemon daemon(settings, true);
  Must(daemon.client().Create(CounterFor("unary", false)));
  uint64_t calls = 0;
  const double rate = UnaryRate(daemon.address(), "unary", calls);
  Must(CheckCounter(daemon.client(), "unary", *Events::Generate(0, calls, {}, {})));
  Report(
      "unary calls of one event, 256 callers, durable", Rate(rate),
      fmt::format("{:.0f}% of an empty RPC, {}; target 70%", 100 * rate / ceiling, Rate(ceiling)));

  const Sent idle = Send(daemon.client(), IntStream(300'000, "", 1000), "idle", 250'000);
  Report("  p99 from send to ack on an idle server", Millis(Quantile(idle.latencies, 0.99)),
         "median " + Millis(Quantile(idle.latencies, 0.5)) + "; target 2 ms");
}

}  // namespace

void RunIngest(const Settings& settings) {
  if (const char* row = "one sketch, new int64 keys, durable"; settings.Wants(row)) {
    Measure(settings, row, IntStream(settings.events, ""), true, 1.2e9);
  }
  constexpr char kInMemory[] = "a million Zipf groups, in memory";
  constexpr char kDurable[] = "a million Zipf groups, durable";
  if (settings.Wants(kInMemory) || settings.Wants(kDurable)) {
    const Stream stream = IntStream(settings.events, "zipf");
    if (settings.Wants(kInMemory)) Measure(settings, kInMemory, stream, false, 700e6);
    if (settings.Wants(kDurable)) Measure(settings, kDurable, stream, true, 260e6);
  }
  if (const char* row = "36-byte keys, 10,000 groups, times, values, durable";
      settings.Wants(row)) {
    Measure(settings, row, StringStream(settings.events / 4), true, 120e6);
  }
  if (const char* row = "1,000-row batches, 64 producers, durable"; settings.Wants(row)) {
    Stream stream = IntStream(settings.events / 4, "", 1000);
    stream.producers = 64;
    Measure(settings, row, stream, true, 150e6);
  }
  if (const char* row = "1,000-row batches over 512 counters, durable"; settings.Wants(row)) {
    MeasureManyCounters(settings, row);
  }
  if (settings.Wants("unary")) MeasureSmallCalls(settings);
}

}  // namespace headcount::suite
