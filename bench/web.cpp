// The web workload through gRPC: room, queries and ingest, beside DuckDB and ClickHouse, and then
// with far more data than memory.
#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "bench/bare.h"
#include "bench/web_events.h"
#include "engine/cpu/thread_pool.h"

namespace headcount::suite {
namespace {

using CountRows = google::protobuf::RepeatedPtrField<v1::CountRow>;

struct WebQuery {
  std::string name;
  double target_seconds;
  v1::CountRequest request;
  std::function<bool(const CountRows&)> is_right;

  void Ask(const client::Client& client) const {
    Expect(is_right(Must(client.Count(request)).rows()), name.c_str());
  }
};

std::vector<WebQuery> WebQueries(const WebStream& web) {
  const auto request = [](const char* every, uint32_t top) {
    v1::CountRequest made;
    made.add_counters("web");
    made.set_every(every);
    made.set_top(top);
    if (top > 0) made.add_by("site");
    return made;
  };
  const auto has = [](int rows, int row, uint64_t users) {
    return [=](const CountRows& all) {
      return all.size() == rows && IsNear(all[row].count().distinct(), users);
    };
  };
  std::vector<WebQuery> queries = {
      {"all users", 0.010, request("", 0), has(1, 0, web.users)},
      {"users of each day", 0.015, request("1d", 0), has(kWebDays, 0, web.users_of_first_day)},
      {"7-day rolling", 0.015, request("1d", 0), has(kWebDays, 6, web.users_of_first_week)},
      {"top 100 sites", 0.040, request("", 100), has(100, 0, web.users_of_top_site)},
      {"top 10 sites of each day", 0.040, request("1d", 10),
       [](const CountRows& all) {
         return all.size() == 10 * kWebDays && all[10].group(0).number() == 0;
       }},
      {"one small site, by day", 0.0015, request("1d", 0), [&web](const CountRows& all) {
         uint64_t events = 0;
         for (const v1::CountRow& row : all) events += row.events();
         return events == web.events_of_small_site;
       }}};
  queries[2].request.set_rolling("7d");
  v1::Filter& filter = *queries.back().request.mutable_selection()->add_where();
  filter.set_dimension("site");
  filter.add_labels()->set_number(kSmallSite);
  return queries;
}

double BytesPerEvent(uint64_t bytes, size_t events) {
  return static_cast<double>(bytes) / static_cast<double>(events);
}

void ReportRoom(const client::Client& client, const char* row, size_t events, int target) {
  const v1::Usage usage = Must(client.Describe("web")).usage();
  Report(row, fmt::format("{:.2f} B", BytesPerEvent(Must(client.Status()).disk_bytes(), events)),
         fmt::format("{:.2f} B in the cache; target {}; {} cells in {} segments",
                     BytesPerEvent(usage.bytes(), events), target,
                     usage.sparse_cells() + usage.dense_cells(), usage.segments()));
}

void MeasureQueries(const Settings& settings, const WebStream& web, size_t events) {
  auto peers = RunPeerScript("web_peers.py", std::to_string(events));
  const auto beside = [&](const std::string& row, double seconds) {
    std::string text;
    for (const auto& [peer, theirs] : peers[row]) {
      text += fmt::format("; {:.1f} times {}, {}", theirs / seconds, peer, Millis(theirs));
    }
    return text;
  };
  const Daemon daemon(settings, true);
  const client::Client& client = daemon.client();
  const double rate = Send(client, web.stream, "web").rate;
  Report("web: ingest, durable", Rate(rate),
         "no target" + beside("ingest", static_cast<double>(events) / rate));
  const std::vector<WebQuery> queries = WebQueries(web);
  std::vector<double> early;
  early.reserve(queries.size());
  for (const WebQuery& query : queries)
    early.push_back(MedianSeconds(3, [&] { query.Ask(client); }));
  Report("web: compact", Millis(Seconds([&] { Must(client.Compact("web")); })), "");
  for (size_t i = 0; i < queries.size(); ++i) {
    const double seconds = MedianSeconds(9, [&] { queries[i].Ask(client); });
    Report("web: " + queries[i].name, Millis(seconds),
           fmt::format("target {}; {} straight after ingest{}", Millis(queries[i].target_seconds),
                       Millis(early[i]), beside(queries[i].name, seconds)));
  }
  ReportRoom(client, "web: bytes an event on disk", events, 10);
}

void MeasureIngest(const Settings& settings, const char* row, const Stream& stream,
                   const std::string& target,
                   absl::FunctionRef<void(const client::Client&)> check) {
  const double ceiling =
      BareStreamRate(stream.batch_bytes, 8) / stream.batch_bytes * stream.batches[0].keys.rows;
  const Daemon daemon(settings, false);
  std::vector<double> rates;
  for (int run = 0; run < 3; ++run) {
    rates.push_back(Send(daemon.client(), stream, "web").rate);
    if (run == 0) check(daemon.client());
    Must(daemon.client().Drop("web"));
  }
  const double rate = Quantile(rates, 0.5);
  Report(
      row, Rate(rate),
      fmt::format("{:.0f}% of bare gRPC, {}; target {}; runs from {} to {}", 100 * rate / ceiling,
                  Rate(ceiling), target, Rate(Quantile(rates, 0)), Rate(Quantile(rates, 1))));
}

// Bytes a second, in large synced writes that go past the page cache.
double DiskWriteRate(const std::filesystem::path& folder, size_t bytes) {
  constexpr size_t kPiece = size_t{16} << 20;
  struct alignas(4096) Piece {
    char bytes[kPiece];
  };
  const auto piece = std::make_unique<Piece>();
  std::ranges::fill(piece->bytes, 'x');
  const std::string path = folder.string() + ".probe";
  int file = open(path.c_str(), O_WRONLY | O_CREAT | O_DIRECT, 0600);
  if (file < 0) file = open(path.c_str(), O_WRONLY | O_CREAT, 0600);
  const size_t pieces = bytes / kPiece + 1;
  const double seconds = Seconds([&] {
    for (size_t i = 0; i < pieces; ++i) {
      Expect(write(file, piece->bytes, kPiece) == kPiece && fdatasync(file) == 0, "the disk");
    }
  });
  close(file);
  unlink(path.c_str());
  return static_cast<double>(pieces * kPiece) / seconds;
}

std::vector<std::filesystem::path> SegmentFilesIn(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().filename().string().starts_with("segments-")) files.push_back(entry.path());
  }
  return files;
}

void DropPageCache(const std::filesystem::path& folder) {
  for (const auto& path : SegmentFilesIn(folder)) {
    const int file = open(path.c_str(), O_RDONLY);
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    close(file);
  }
}

// With every core, a file each.
double SecondsToRead(const std::filesystem::path& folder) {
  const std::vector<std::filesystem::path> files = SegmentFilesIn(folder);
  return Seconds([&] {
    on_cpu::RunTasks(files.size(), [&](size_t i) {
      std::vector<char> bytes(size_t{1} << 20);
      const int file = open(files[i].c_str(), O_RDONLY);
      while (read(file, bytes.data(), bytes.size()) > 0) {
      }
      close(file);
    });
  });
}

void MeasureBeyondMemory(const Settings& settings, size_t events) {
  const WebStream web = MakeWebStream(events, false);
  const uint64_t limit = std::max<uint64_t>(2 * events, uint64_t{410} << 20);
  Daemon daemon(settings, true, {fmt::format("--memory-limit={}", limit)});
  const double disk_rate = DiskWriteRate(daemon.path(), events / 2);
  const auto written = [&] { return daemon.Metric("headcount_disk_written_bytes_total"); };
  const double rate = Send(daemon.client(), web.stream, "web").rate;
  const double byte_rate = written() / static_cast<double>(events) * rate;
  Report(fmt::format("beyond memory: ingest under {}", FormatBytes(limit)), Rate(rate),
         fmt::format(
             "{:.0f} MB/s, {:.0f}% of the disk's {:.0f}; target 70%; {:.1f} s stalled; {} segments",
             byte_rate / 1e6, 100 * byte_rate / disk_rate, disk_rate / 1e6,
             daemon.Metric("headcount_ingest_stalled_seconds_total"),
             Must(daemon.client().Describe("web")).usage().segments()));
  const double restart = Seconds([&] { daemon.Restart(); });
  Report("beyond memory: restart after a kill", Millis(restart), "target 3 s");
  const double by_ingest = byte_rate / rate;
  const double compact = Seconds([&] { Must(daemon.client().Compact("web")); });
  Report("beyond memory: bytes written an event",
         fmt::format("{:.1f} B", by_ingest + written() / static_cast<double>(events)),
         fmt::format("{:.1f} B before compact, which took {}; target 35; {:.2f} B are left",
                     by_ingest, Millis(compact),
                     BytesPerEvent(Must(daemon.client().Status()).disk_bytes(), events)));

  const std::vector<WebQuery> queries = WebQueries(web);
  daemon.Restart();
  DropPageCache(daemon.path());
  const double reading = SecondsToRead(daemon.path());
  DropPageCache(daemon.path());
  const double cold = Seconds([&] { queries[0].Ask(daemon.client()); });
  Report("beyond memory: all users, nothing cached", Millis(cold),
         fmt::format("{:.0f}% of the speed of reading the files, {}; target 70%",
                     100 * reading / cold, Millis(reading)));
  for (const WebQuery& query : queries) {
    Report("beyond memory: " + query.name, Millis(Seconds([&] { query.Ask(daemon.client()); })),
           "");
  }
}

}  // namespace

void RunWeb(const Settings& settings) {
  const size_t events = settings.events / 2;
  if (settings.Wants("web: queries") || settings.Wants("web: ingest, in memory")) {
    const WebStream web = MakeWebStream(events, false);
    if (settings.Wants("web: queries")) MeasureQueries(settings, web, events);
    if (const char* row = "web: ingest, in memory"; settings.Wants(row)) {
      MeasureIngest(settings, row, web.stream, Rate(272e6),
                    [&](const client::Client& client) { WebQueries(web)[0].Ask(client); });
    }
  }
  if (const char* row = "web: bytes an event on disk, with a value"; settings.Wants(row)) {
    const WebStream web = MakeWebStream(events, true);
    const Daemon daemon(settings, true);
    Send(daemon.client(), web.stream, "web");
    Must(daemon.client().Compact("web"));
    WebQueries(web)[0].Ask(daemon.client());
    ReportRoom(daemon.client(), row, events, 14);
  }
  if (const char* row = "URL labels, in memory"; settings.Wants(row)) {
    uint64_t urls = 0;
    const Stream stream = UrlStream(events / 8, urls);
    MeasureIngest(settings, fmt::format("{} {}", urls, row).c_str(), stream, Rate(70e6),
                  [&](const client::Client& client) {
                    v1::DistributionRequest request;
                    request.add_counters("web");
                    request.add_by("url");
                    Expect(Must(client.Distribution(request)).groups() == urls, "the URLs");
                  });
  }
}

void RunBeyondMemory(const Settings& settings) {
  MeasureBeyondMemory(settings, settings.events * 4);
}

}  // namespace headcount::suite
