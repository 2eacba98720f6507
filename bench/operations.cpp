// Every other command at three sizes, to show that time and memory grow no faster than the work.
#include <fmt/ranges.h>

#include <map>

#include "bench/streams.h"

namespace headcount::suite {
namespace {

constexpr size_t kGroups[] = {1000, 100'000, 1'000'000};
constexpr size_t kKeysPerGroup = 20;

class Timings {
 public:
  // The memory is the server's peak on the host during the work.
  template <typename Work>
  void Time(const std::string& row, const Daemon& daemon, Work work) {
    daemon.process().TakePeakMemory();
    const double seconds = Seconds(work);
    if (!figures_.contains(row)) rows_.push_back(row);
    figures_[row] += fmt::format("{:>10.1f} ms {:>5} MiB", seconds * 1e3,
                                 daemon.process().TakePeakMemory() >> 20);
  }

  void Show() {
    Report(fmt::format("groups of {} keys:", kKeysPerGroup), "",
           fmt::format("{:>23}", fmt::join(kGroups, "")));
    for (const std::string& row : rows_) Report(row, "", figures_[row]);
  }

 private:
  std::vector<std::string> rows_;
  std::map<std::string, std::string> figures_;
};

uint64_t EventsIn(const client::Client& client, const char* counter, uint32_t top = 0) {
  v1::CountRequest request;
  request.add_counters(counter);
  request.add_by("group");
  request.set_top(top);
  uint64_t events = 0;
  Must(client.Count(request, [&](const v1::CountResponse& part) {
    for (const v1::CountRow& row : part.rows()) events += row.events();
    return absl::OkStatus();
  }));
  return events;
}

void OnOneServer(const Settings& settings, const Stream& stream, size_t groups, Timings& timings) {
  const size_t events = stream.events->keys.size();
  Daemon daemon(settings, true);
  const auto time = [&](const char* row, auto work) {
    timings.Time(row, daemon, [&] { work(daemon.client()); });
  };
  time("ingest", [&](auto& client) { Send(client, stream, "a"); });
  time("count by group, all rows",
       [&](auto& client) { Expect(EventsIn(client, "a") == events, "count"); });
  v1::MergeRequest merge;
  merge.add_sources("a");
  merge.set_target("b");
  time("merge", [&](auto& client) { Must(client.Merge(merge)); });
  merge.set_replace(true);
  time("merge --replace", [&](auto& client) { Must(client.Merge(merge)); });
  Expect(EventsIn(daemon.client(), "b") == events, "merge");

  v1::OverlapRequest overlap;
  overlap.mutable_a()->add_counters("a");
  overlap.mutable_b()->add_counters("b");
  time("overlap", [&](auto& client) {
    Expect(Must(client.Overlap(overlap)).rows(0).jaccard() > 0.9, "overlap");
  });
  v1::ExportRequest exported;
  exported.add_counters("a");
  v1::ImportRequest imported;
  imported.set_counter("b");
  time("export", [&](auto& client) {
    imported.set_sketch(Must(client.Export(exported)).sketches(0).sketch());
  });
  exported.add_by("group");
  time("export by group", [&](auto& client) {
    size_t sketches = 0;
    Must(client.Export(exported, [&](const v1::ExportResponse& part) {
      sketches += part.sketches_size();
      return absl::OkStatus();
    }));
    Expect(sketches == groups, "export");
  });
  time("import", [&](auto& client) { Must(client.Import(imported)); });
  v1::DeleteRequest erased;
  erased.set_counter("b");
  erased.mutable_selection()->add_where()->set_dimension("group");
  erased.mutable_selection()->mutable_where(0)->add_labels()->set_number(7);
  time("delete one group",
       [&](auto& client) { Expect(Must(client.Delete(erased)).cells_removed() == 1, "delete"); });
  time("backup", [&](auto& client) { Must(client.Backup(TemporaryDirectory().path)); });
  timings.Time("restart after a kill", daemon, [&] { daemon.Restart(); });
  Expect(EventsIn(daemon.client(), "a") == events, "restart");
  time("drop", [&](auto& client) { Must(client.Drop("b")); });
}

void RestartLarge(const Settings& settings) {
  Daemon daemon(settings, true);
  const Stream stream = IntStream(settings.events / 4, "uniform:1000000");
  Send(daemon.client(), stream, "a");
  const uint64_t bytes = Must(daemon.client().Describe("a")).usage().bytes();
  const uint64_t disk = Must(daemon.client().Status()).disk_bytes();
  const double seconds = Seconds([&] { daemon.Restart(); });
  Must(CheckCounter(daemon.client(), "a", *stream.events));
  Report("restart with " + FormatBytes(bytes) + " of state", Millis(seconds),
         FormatBytes(disk) + " on disk; target 10 s for 2 GB");
}

}  // namespace

void RunOperations(const Settings& settings) {
  if (settings.Wants("restart")) RestartLarge(settings);
  if (!settings.only.empty()) return;
  Timings timings;
  for (const size_t groups : kGroups) {
    const Stream stream =
        IntStream(groups * kKeysPerGroup, fmt::format("uniform:{}", groups), 4096);
    OnOneServer(settings, stream, groups, timings);
  }
  timings.Show();
}

}  // namespace headcount::suite
