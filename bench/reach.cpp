// Ad reach: 90 days of impressions with a cost, by campaign and hour, rolled up to days after a
// week.
//
// The campaign is Zipf over 2 million, the user uniform over an eighth as many as there are events,
// and the cost uniform below 10,000.
#include "bench/generating.h"

namespace headcount::suite {
namespace {

constexpr int64_t kDay = 86'400;
constexpr int64_t kDays = 90;
constexpr int32_t kCampaigns[] = {0, 1000};  // The largest, and a middling one.

struct ReachStream {
  Stream stream;
  std::array<uint64_t, std::size(kCampaigns)> users{};
  uint64_t users_of_last_week = 0;  // Of the largest campaign.
};

ReachStream MakeReachStream(size_t events, int64_t end) {
  ReachStream reach;
  v1::Schema& schema = *reach.stream.counter.mutable_schema();
  schema.set_key_type(v1::KEY_TYPE_INT);
  schema.add_dimensions()->set_name("campaign");
  schema.mutable_dimensions(0)->set_type(v1::LABEL_TYPE_INT);
  schema.set_window_seconds(3600);
  schema.set_value_decimals(4);

  IdSet users[] = {IdSet(events / 8), IdSet(events / 8)};
  IdSet of_week(events / 8);
  FillBatches(reach.stream, events, 24, [&](size_t first, size_t count) {
    struct Columns {
      std::vector<int64_t> users, times;
      std::vector<int32_t> campaigns, costs;
    };
    const auto own = std::make_shared<Columns>(
        Columns{std::vector<int64_t>(count), std::vector<int64_t>(count),
                std::vector<int32_t>(count), std::vector<int32_t>(count)});
    for (size_t row = 0; row < count; ++row) {
      const uint64_t i = first + row;
      const uint64_t user = Random(i, 0) % (events / 8);
      const int64_t time = end - kDays * kDay + static_cast<int64_t>(i * kDays * kDay / events);
      own->users[row] = static_cast<int64_t>(user);
      own->times[row] = 1000 * time;
      own->campaigns[row] = Zipf(Random(i, 1), 2e6);
      own->costs[row] = static_cast<int32_t>(Random(i, 2) % 10'000);
      for (size_t c = 0; c < std::size(kCampaigns); ++c) {
        if (own->campaigns[row] == kCampaigns[c]) users[c].Add(user);
      }
      if (own->campaigns[row] == 0 && time >= end - 7 * kDay) of_week.Add(user);
    }
    return client::Rows{Column::Of(own->users),
                        {Column::Of(own->campaigns)},
                        Column::Of(own->times),
                        Column::Of(own->costs),
                        own};
  });
  for (size_t c = 0; c < std::size(kCampaigns); ++c) reach.users[c] = users[c].size();
  reach.users_of_last_week = of_week.size();
  return reach;
}

void CompactAndReport(const client::Client& client, const char* row, size_t events) {
  v1::Usage usage;
  const double seconds = Seconds([&] { usage = Must(client.Compact("reach")).usage(); });
  Report(
      row, FormatBytes(usage.disk_bytes()),
      fmt::format("{:.2f} B an event; {} cells in {} segments; compact took {}",
                  static_cast<double>(usage.disk_bytes()) / static_cast<double>(events),
                  usage.sparse_cells() + usage.dense_cells(), usage.segments(), Millis(seconds)));
}

void MeasureQueries(const client::Client& client, const ReachStream& reach, int64_t end) {
  v1::CountRequest base;
  base.add_counters("reach");
  for (size_t c = 0; c < std::size(kCampaigns); ++c) {
    v1::CountRequest request = base;
    request.set_every("1d");
    request.set_cumulative(true);
    v1::Filter& filter = *request.mutable_selection()->add_where();
    filter.set_dimension("campaign");
    filter.add_labels()->set_number(kCampaigns[c]);
    const double seconds = MedianSeconds(9, [&] {
      const v1::CountResponse days = Must(client.Count(request));
      Expect(days.rows_size() == kDays &&
                 IsNear(days.rows(kDays - 1).count().distinct(), reach.users[c]),
             "a campaign's reach");
    });
    Report(fmt::format("reach: campaign {}, cumulative by day", kCampaigns[c]), Millis(seconds),
           fmt::format("target 10 ms; {} users", reach.users[c]));
  }

  base.add_by("campaign");
  base.set_top(100);
  base.mutable_selection()->mutable_start()->set_seconds(end - 7 * kDay);
  const double seconds = MedianSeconds(5, [&] {
    const v1::CountResponse top = Must(client.Count(base));
    Expect(
        top.rows_size() == 100 && IsNear(top.rows(0).count().distinct(), reach.users_of_last_week),
        "the top campaigns");
  });
  Report("reach: top 100 of the last week", Millis(seconds), "target 100 ms");
}

}  // namespace

void RunReach(const Settings& settings) {
  const size_t events = settings.events * 4;
  const int64_t end = Clock::System().Now() / kDay * kDay;
  const ReachStream reach = MakeReachStream(events, end);
  const uint64_t limit = std::max<uint64_t>(4 * events, uint64_t{410} << 20);
  const Daemon daemon(settings, true, {fmt::format("--memory-limit={}", limit)});
  const client::Client& client = daemon.client();
  Report(fmt::format("reach: ingest under {}", FormatBytes(limit)),
         Rate(Send(client, reach.stream, "reach").rate), "");
  CompactAndReport(client, "reach: on disk, hourly", events);

  v1::AlterCounterRequest alter;
  alter.set_name("reach");
  alter.add_rollups()->set_window("1d");
  alter.mutable_rollups(0)->set_after_seconds(7 * kDay);
  Must(client.Alter(alter));
  CompactAndReport(client, "reach: on disk, rolled up", events);
  MeasureQueries(client, reach, end);
}

}  // namespace headcount::suite
