// The CPU back end beside Redis and DuckDB, in one run. They must be on PATH as redis-server and as
// a python3 that has duckdb.
#include <unistd.h>

#include <thread>

#include "bench/engine.h"
#include "bench/streams.h"

namespace headcount::suite {
namespace {

constexpr int kSketches = 10'000;
constexpr size_t kDenseKeys = 4096;

class Redis {
 public:
  Redis() : connection_(ConnectTo(fmt::format("127.0.0.1:{}", port_))) {}
  ~Redis() { close(connection_); }

  // Queues `verb` with these names, and then these keys as 8 bytes each.
  void Queue(std::string_view verb, const std::vector<std::string>& names,
             std::span<const int64_t> keys = {}) {
    const auto word = [&](std::string_view text) {
      fmt::format_to(std::back_inserter(queued_), "${}\r\n{}\r\n", text.size(), text);
    };
    queued_ += fmt::format("*{}\r\n", 1 + names.size() + keys.size());
    word(verb);
    for (const std::string& name : names) word(name);
    for (const int64_t& key : keys) word({Column::Bytes(&key), 8});
    ++commands_;
  }

  // Pipelines all that is queued, and gives the last integer reply.
  uint64_t Run() {
    const std::jthread sender([&] {
      for (std::string_view rest = queued_; !rest.empty();) {
        const ssize_t count = write(connection_, rest.data(), rest.size());
        Expect(count > 0, "Redis hung up");
        rest.remove_prefix(count);
      }
    });
    std::string replies;
    for (size_t left = std::exchange(commands_, 0); left > 0;) {
      char bytes[1 << 16];
      const ssize_t count = read(connection_, bytes, sizeof bytes);
      Expect(count > 0, "Redis hung up");
      left -= std::count(bytes, bytes + count, '\n');
      replies.append(bytes, count);
    }
    Expect(replies.find('-') == std::string::npos, "Redis gave an error");
    return std::stoull(replies.substr(replies.rfind(':') + 1));
  }
  double Time() {
    const double seconds = Seconds([&] { last_ = Run(); });
    queued_.clear();
    return seconds;
  }
  uint64_t last() const { return last_; }

 private:
  const int port_ = FreePort();
  const Process process_{{"redis-server", "--bind", "127.0.0.1", "--port", std::to_string(port_),
                          "--save", "", "--logfile", "/dev/null"}};
  const int connection_;
  std::string queued_;
  size_t commands_ = 0;
  uint64_t last_ = 0;
};

void Compare(const char* row, double ours, const char* peer, double theirs, int target) {
  Report(row, Rate(ours),
         fmt::format("{:.1f} times {}, {}; target {}", ours / theirs, peer, Rate(theirs), target));
}

double DurableRate(const Daemon& daemon, const Stream& stream) {
  std::vector<double> rates;
  for (int run = 0; run < 3; ++run) {
    rates.push_back(Send(daemon.client(), stream, "c").rate);
    if (run == 0) Must(CheckCounter(daemon.client(), "c", *stream.events));
    Must(daemon.client().Drop("c"));
  }
  return Quantile(rates, 0.5);
}

void OneSketch(const Daemon& daemon, size_t events) {
  const Stream stream = IntStream(events, "");
  const size_t batches = events / 4000;
  Redis redis;
  for (size_t i = 0; i < batches; ++i) {
    redis.Queue("PFADD", {"c"}, std::span(stream.events->keys).subspan(i * 1000, 1000));
  }
  const double theirs = batches * 1000 / redis.Time();
  Compare("one sketch through gRPC, durable", DurableRate(daemon, stream), "Redis", theirs, 15);
}

void Groups(const Daemon& daemon, size_t events) {
  const Stream stream = IntStream(events, "zipf");
  Redis redis;
  for (size_t i = 0; i < events / 8; ++i) {
    redis.Queue("PFADD", {std::to_string(stream.events->GroupOf(i))}, {&stream.events->keys[i], 1});
  }
  const double theirs = static_cast<double>(events) / 8 / redis.Time();
  Compare("a million Zipf groups through gRPC, durable", DurableRate(daemon, stream), "Redis",
          theirs, 10);
}

void InProcess(const Settings& settings) {
  PeerTimes peers = RunPeerScript("duckdb_peer.py", std::to_string(settings.events));
  if (peers.empty()) return Report("skipped", "", "python3 has no duckdb");
  const auto engine = OpenEngine(settings);
  StagedEvents events(*engine, settings.events);
  events.Fill({Workload::Shape::kUniform, 0, 1}, {Workload::Shape::kZipf, 1 << 20, 2});
  const double ours = events.AddRate(3);
  Expect(IsNear(events.distinct(), settings.events), "in process");
  Compare("a million Zipf groups in process", ours, "DuckDB",
          settings.events / peers["ingest"]["DuckDB"], 2);
}

void Union(const Daemon& daemon) {
  const Stream stream = IntStream(kSketches * kDenseKeys, "uniform:10000");
  Send(daemon.client(), stream, "dense");
  v1::CountRequest request;
  request.add_counters("dense");
  const double ours = MedianSeconds(15, [&] {
    Expect(IsNear(Must(daemon.client().Count(request)).rows(0).count().distinct(),
                  kSketches * kDenseKeys),
           "union");
  });
  Redis redis;
  std::vector<std::string> names;
  for (size_t i = 0; i < kSketches; ++i) {
    redis.Queue("PFADD", {names.emplace_back(std::to_string(i))},
                std::span(stream.events->keys).subspan(i * kDenseKeys, kDenseKeys));
  }
  redis.Time();
  std::vector<double> times;
  for (int run = 0; run < 15; ++run) {
    redis.Queue("PFCOUNT", names);
    times.push_back(redis.Time());
    Expect(IsNear(redis.last(), kSketches * kDenseKeys), "Redis's union");
  }
  const double theirs = Quantile(times, 0.5);
  Report("union of 10,000 dense sketches", Millis(ours),
         fmt::format("{:.1f} times Redis, {}; target 2", theirs / ours, Millis(theirs)));
}

}  // namespace

void RunPeers(const Settings& given) {
  Settings settings = given;
  settings.backend = "cpu";
  if (settings.Wants("in process")) InProcess(settings);
  if (std::system("command -v redis-server >/dev/null") != 0) {
    return Report("skipped", "", "redis-server is not on PATH");
  }
  const Daemon daemon(settings, true);
  if (settings.Wants("one sketch")) OneSketch(daemon, settings.events);
  if (settings.Wants("groups through gRPC")) Groups(daemon, settings.events);
  if (settings.Wants("union")) Union(daemon);
}

}  // namespace headcount::suite
