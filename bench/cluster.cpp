// A cluster's servers beside a single one: queries, small and bulk batches, a far object store, and
// many servers at once.
#include <deque>
#include <thread>

#include "bench/web_events.h"

namespace headcount::suite {
namespace {

constexpr size_t kSmallRows = 1000;
constexpr double kSmallBatchesPerSecond = 100;
constexpr int kManyServers = 16;
constexpr double kLightBatchesPerSecond = 20;
constexpr double kSmallSeconds = 10;

std::vector<std::string> Joining(const Settings& settings, const std::string& storage) {
  return {"--catalog=" + settings.catalog, "--storage=" + storage, "--cache-limit=0"};
}

v1::CountRequest EachDay(const std::string& counter) {
  v1::CountRequest request;
  request.add_counters(counter);
  request.set_every("1d");
  return request;
}

void CheckWeb(const v1::CountResponse& days, const WebStream& web, size_t events) {
  for (const v1::CountRow& row : days.rows()) events -= row.events();
  Expect(days.rows_size() == kWebDays && events == 0 &&
             IsNear(days.rows(0).count().distinct(), web.users_of_first_day),
         "the users of each day");
}

std::string Spread(const std::vector<double>& seconds) {
  return fmt::format("median {}, slowest {}", Millis(Quantile(seconds, 0.5)),
                     Millis(Quantile(seconds, 1)));
}

// The two take turns, so that a change in the machine's speed meets both.
void CompareBulk(const char* row, const Stream& stream, const Daemon& single,
                 const Daemon& member) {
  std::vector<double> rates[2];
  for (int run = 0; run < 3; ++run) {
    for (const int which : {0, 1}) {
      const client::Client& client = (which == 0 ? single : member).client();
      rates[which].push_back(Send(client, stream, "bulk").rate);
      if (stream.events != nullptr) Must(CheckCounter(client, "bulk", *stream.events));
      Must(client.Drop("bulk"));
    }
  }
  const double alone = Quantile(rates[0], 0.5);
  const double rate = Quantile(rates[1], 0.5);
  Report(
      row, Rate(rate),
      fmt::format("{:.0f}% of a single server, {}; target 70%", 100 * rate / alone, Rate(alone)));
}

void CompareQueries(const Daemon& single, const Daemon& member) {
  v1::CountRequest small = EachDay("web");
  v1::Filter& filter = *small.mutable_selection()->add_where();
  filter.set_dimension("site");
  filter.add_labels()->set_number(kSmallSite);
  for (const auto& [name, request] :
       {std::pair("one small site", small), {"each day", EachDay("web")}}) {
    std::vector<double> seconds[2];
    for (int run = 0; run < 41; ++run) {
      for (const int which : {0, 1}) {
        const client::Client& client = (which == 0 ? single : member).client();
        seconds[which].push_back(Seconds([&] { Must(client.Count(request)); }));
      }
    }
    Report(
        fmt::format("cluster: cached query, {}", name), Millis(Quantile(seconds[1], 0.5)),
        fmt::format("{} on a single server; target 3 ms more", Millis(Quantile(seconds[0], 0.5))));
  }
}

std::vector<double> SendSmall(const Daemon& server, const std::string& counter, double per_second) {
  const Stream stream =
      IntStream(static_cast<size_t>(per_second * kSmallSeconds) * kSmallRows, "zipf", kSmallRows);
  Sent sent = Send(server.client(), stream, counter, per_second * kSmallRows);
  return std::move(sent.latencies);
}

void CompareSmall(const Daemon& single, const Daemon& member) {
  const std::vector<double> alone = SendSmall(single, "small", kSmallBatchesPerSecond);
  const std::vector<double> acks = SendSmall(member, "small", kSmallBatchesPerSecond);
  Must(member.client().Drop("small"));
  Report("cluster: 1,000-row batch, p99", Millis(Quantile(acks, 0.99)),
         fmt::format("target 20 ms; {}; single server: p99 {}, {}", Spread(acks),
                     Millis(Quantile(alone, 0.99)), Spread(alone)));
}

void MeasureFarStore(const Settings& settings, const WebStream& web, size_t events) {
  Daemon member(settings, true, Joining(settings, settings.far_storage));
  const Sent sent = Send(member.client(), web.stream, "far");
  Report("cluster: far store, bulk acks, slowest", Millis(Quantile(sent.latencies, 1)),
         fmt::format("target 2 s; {}; at {}", Spread(sent.latencies), Rate(sent.rate)));
  const auto cold = [&](const char* row) {
    member.Restart();
    v1::CountResponse days;
    const double seconds = Seconds([&] { days = Must(member.client().Count(EachDay("far"))); });
    CheckWeb(days, web, events);
    const v1::Usage usage = Must(member.client().Describe("far")).usage();
    Report(row, Millis(seconds),
           fmt::format("target 1.5 s; {} in {} segments", FormatBytes(usage.disk_bytes()),
                       usage.segments()));
  };
  cold("cluster: far store, cold 30 days, after ingest");
  Must(member.client().Compact("far"));
  cold("cluster: far store, cold 30 days, compacted");
  Must(member.client().Drop("far"));
}

void MeasureManyServers(const Settings& settings) {
  std::vector<std::string> flags = Joining(settings, settings.storage);
  flags.emplace_back("--memory-limit=256MiB");
  std::deque<Daemon> members;
  for (int i = 0; i < kManyServers; ++i) members.emplace_back(settings, true, flags);
  const client::Client& first = members.front().client();
  const uint64_t before = Must(first.Status()).commit();
  std::vector<std::vector<double>> acks(kManyServers);
  const double seconds = Seconds([&] {
    std::vector<std::jthread> senders;
    senders.reserve(kManyServers);
    for (int i = 0; i < kManyServers; ++i) {
      senders.emplace_back(
          [&, i] { acks[i] = SendSmall(members[i], "shared", kLightBatchesPerSecond); });
    }
  });
  const auto commits = static_cast<double>(Must(first.Status()).commit() - before);
  v1::CountRequest all;
  all.add_counters("shared");
  Expect(Must(first.Count(all)).rows(0).events() == kManyServers * acks[0].size() * kSmallRows,
         "the events of many servers");
  Must(first.Drop("shared"));

  std::vector<double> medians;
  std::vector<double> tails;
  double refused = 0;
  for (int i = 0; i < kManyServers; ++i) {
    medians.push_back(Quantile(acks[i], 0.5));
    tails.push_back(Quantile(acks[i], 0.99));
    refused += members[i].Metric(R"(headcount_catalog_changes_total{outcome="refused"})");
  }
  Report("cluster: 16 servers, the worst one's median ack", Millis(Quantile(medians, 1)),
         fmt::format("the best one's {}; p99 from {} to {}; {:.0f} commits a second, {} refused",
                     Millis(Quantile(medians, 0)), Millis(Quantile(tails, 0)),
                     Millis(Quantile(tails, 1)), commits / seconds, refused));
}

}  // namespace

void RunCluster(const Settings& settings) {
  if (settings.catalog.empty()) return Report("cluster", "skipped", "bench/cluster.py runs it");
  const size_t events = settings.events / 2;
  const WebStream web = MakeWebStream(events, false);
  {
    const Daemon single(settings, true);
    const Daemon member(settings, true, Joining(settings, settings.storage));
    if (settings.Wants("1,000-row batch")) CompareSmall(single, member);
    if (settings.Wants("bulk ingest, web")) {
      CompareBulk("cluster: bulk ingest, web", web.stream, single, member);
    }
    if (settings.Wants("bulk ingest, Zipf groups")) {
      CompareBulk("cluster: bulk ingest, Zipf groups", IntStream(events, "zipf"), single, member);
    }
    if (settings.Wants("bulk ingest, one sketch")) {
      CompareBulk("cluster: bulk ingest, one sketch", IntStream(8 * events, ""), single, member);
    }
    if (settings.Wants("cached query")) {
      for (const Daemon* server : {&single, &member}) {
        Send(server->client(), web.stream, "web");
        Must(server->client().Compact("web"));
        CheckWeb(Must(server->client().Count(EachDay("web"))), web, events);
      }
      CompareQueries(single, member);
      Must(member.client().Drop("web"));
    }
  }
  if (settings.Wants("far store") && !settings.far_storage.empty()) {
    MeasureFarStore(settings, web, events);
  }
  if (settings.Wants("16 servers")) MeasureManyServers(settings);
}

}  // namespace headcount::suite
