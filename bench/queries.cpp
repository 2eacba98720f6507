// Queries timed at the client, on an idle server and during ingest.
#include <thread>

#include "bench/streams.h"

namespace headcount::suite {
namespace {

constexpr int64_t kHours = 365 * 24;
constexpr int64_t kFirstHour = 1'704'067'200;  // 2024 begins.
constexpr size_t kDenseKeys = 4096;
constexpr size_t kCampaigns = 120;  // Times the hours of a year: a million cells.
constexpr double kSecondsEach = 0.4;

// New keys. Each hour of the year gets `rows_per_hour`, spread over `groups` if there are any.
void FillYear(const client::Client& client, const std::string& name, size_t rows_per_hour,
              size_t groups) {
  v1::CreateCounterRequest counter = CounterFor(name, groups > 0);
  counter.mutable_schema()->set_window_seconds(3600);
  Must(client.Create(counter));
  const auto writer = Must(client.OpenWriter(name));
  std::vector<int64_t> keys(rows_per_hour);
  std::vector<int64_t> labels(groups > 0 ? rows_per_hour : 0);
  for (size_t i = 0; i < labels.size(); ++i) labels[i] = static_cast<int64_t>(i % groups);
  for (int64_t hour = 0; hour < kHours; ++hour) {
    Workload().Fill(hour * rows_per_hour, keys);
    const std::vector<int64_t> times(rows_per_hour, (kFirstHour + hour * 3600) * 1000);
    client::Rows rows{.keys = Column::Of(keys), .times = Column::Of(times)};
    if (groups > 0) rows.labels = {Column::Of(labels)};
    Must(writer->Write(rows));
  }
  Must(writer->Close());
}

v1::CountRequest CountOf(const char* counter) {
  v1::CountRequest request;
  request.add_counters(counter);
  return request;
}

struct Probe {
  std::string row;
  std::string target;
  std::function<void()> ask;  // And check.
  std::vector<double> idle;
};

std::vector<Probe> Probes(const client::Client& client, size_t grouped_events) {
  const auto count = [&](const v1::CountRequest& request, auto check) {
    return [&client, request, check] {
      Expect(check(Must(client.Count(request)).rows()), request.ShortDebugString().c_str());
    };
  };
  std::vector<Probe> probes = {
      {"status, which does no work", "none", [&] { Must(client.Status()); }}};
  v1::CountRequest request = CountOf("groups");
  request.mutable_selection()->add_where()->set_dimension("group");
  request.mutable_selection()->mutable_where(0)->add_labels()->set_number(5);
  probes.push_back({"one dense cell of a million", "0.3 ms", count(request, [](const auto& rows) {
                      return IsNear(rows[0].count().distinct(), rows[0].events());
                    })});
  probes.push_back(
      {"union of 10,000 dense sketches", "1 ms", count(CountOf("dense"), [](const auto& rows) {
         return IsNear(rows[0].count().distinct(), 10'000 * kDenseKeys);
       })});
  request = CountOf("groups");
  request.add_by("group");
  request.set_top(100);
  probes.push_back({"top 100 of a million groups", "20 ms", count(request, [](const auto& rows) {
                      return rows.size() == 100 && rows[0].group(0).number() == 0;
                    })});
  probes.push_back({"distribution of a million groups", "20 ms", [&client, grouped_events] {
                      v1::DistributionRequest spread;
                      spread.add_counters("groups");
                      spread.add_by("group");
                      Expect(Must(client.Distribution(spread)).events() == grouped_events,
                             "events");
                    }});
  request = CountOf("year");
  request.set_every("1d");
  request.set_rolling("30d");
  probes.push_back(
      {"30-day rolling count, a year of dense hours", "10 ms", count(request, [](const auto& rows) {
         return rows.size() == 365 && IsNear(rows[200].count().distinct(), 30 * 24 * kDenseKeys);
       })});
  request = CountOf("campaigns");
  request.set_every("1h");
  request.set_cumulative(true);
  request.set_limit(1);
  request.set_at_least(10);
  probes.push_back({"find-first over a million cells, at the start", "a tenth of the next",
                    count(request, [](const auto& rows) {
                      return rows.size() == 1 && rows[0].start().seconds() == kFirstHour;
                    })});
  request.set_at_least(uint64_t{1} << 40);
  probes.push_back({"find-first over a million cells, never", "none",
                    count(request, [](const auto& rows) { return rows.empty(); })});
  return probes;
}

std::vector<double> Times(const Probe& probe) {
  probe.ask();
  std::vector<double> times;
  for (double sum = 0; sum < kSecondsEach || times.size() < 5;) {
    sum += times.emplace_back(Seconds(probe.ask));
  }
  return times;
}

}  // namespace

void RunQueries(const Settings& settings) {
  const Daemon daemon(settings, true);
  const client::Client& client = daemon.client();
  const Stream grouped = IntStream(settings.events / 4, "zipf");
  const double half_rate = std::min(Send(client, grouped, "groups").rate, 260e6) / 2;
  Send(client, IntStream(10'000 * kDenseKeys, "uniform:10000"), "dense");
  FillYear(client, "year", kDenseKeys, 0);
  FillYear(client, "campaigns", 8 * kCampaigns, kCampaigns);

  std::vector<Probe> probes = Probes(client, grouped.events->keys.size());
  std::erase_if(probes, [&](const Probe& probe) { return !settings.Wants(probe.row); });
  // All idle times come first, because dropping the load's counter starts a snapshot.
  for (Probe& probe : probes) probe.idle = Times(probe);
  for (const Probe& probe : probes) {
    const std::vector<double>& idle = probe.idle;
    std::vector<double> busy;
    {
      const std::jthread sender(
          [&](const std::stop_token& stop) { Send(client, grouped, "load", half_rate, stop); });
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      busy = Times(probe);
    }
    Must(client.Drop("load"));
    Report(
        probe.row, Millis(Quantile(idle, 0.5)),
        fmt::format("target {}; p99 {} idle, {} beside {} of Zipf ingest", probe.target,
                    Millis(Quantile(idle, 0.99)), Millis(Quantile(busy, 0.99)), Rate(half_rate)));
  }
}

}  // namespace headcount::suite
