#include "bench/web_events.h"

#include "bench/generating.h"
#include "common/column_builder.h"

namespace headcount::suite {
namespace {

constexpr int64_t kFirstDay = 1'704'067'200;  // 2024 begins.
constexpr size_t kUrlBytes = 30;

}  // namespace

WebStream MakeWebStream(size_t events, bool has_values) {
  WebStream web;
  v1::Schema& schema = *web.stream.counter.mutable_schema();
  schema.set_key_type(v1::KEY_TYPE_INT);
  for (const char* name : {"site", "country"}) {
    v1::Dimension& dimension = *schema.add_dimensions();
    dimension.set_name(name);
    dimension.set_type(v1::LABEL_TYPE_INT);
  }
  schema.set_window_seconds(3600);
  if (has_values) schema.set_value_decimals(0);

  IdSet all(events / 4);
  IdSet day(events / 4);
  IdSet week(events / 4);
  IdSet top(events / 4);
  std::atomic<uint64_t> small = 0;
  FillBatches(web.stream, events, has_values ? 28 : 24, [&](size_t first, size_t count) {
    struct Columns {
      std::vector<int64_t> users, times;
      std::vector<int32_t> sites, countries, values;
    };
    const auto own = std::make_shared<Columns>(Columns{
        std::vector<int64_t>(count), std::vector<int64_t>(count), std::vector<int32_t>(count),
        std::vector<int32_t>(count), std::vector<int32_t>(has_values ? count : 0)});
    for (size_t row = 0; row < count; ++row) {
      const uint64_t i = first + row;
      const uint64_t user = Random(i, 1) % (Random(i, 0) % 100 < 57 ? events / 64 : events / 4);
      const auto millis = static_cast<int64_t>(i * kWebDays * 86'400'000 / events);
      own->users[row] = static_cast<int64_t>(user);
      own->times[row] = kFirstDay * 1000 + millis;
      own->sites[row] = Zipf(Random(i, 2), 100'000);
      own->countries[row] = Zipf(Random(user, 3), 200);
      if (has_values) own->values[row] = static_cast<int32_t>(Random(i, 4) % 10'000);
      all.Add(user);
      if (millis < 86'400'000) day.Add(user);
      if (millis < int64_t{7} * 86'400'000) week.Add(user);
      if (own->sites[row] == 0) top.Add(user);
      if (own->sites[row] == kSmallSite) ++small;
    }
    return client::Rows{Column::Of(own->users),
                        {Column::Of(own->sites), Column::Of(own->countries)},
                        Column::Of(own->times),
                        has_values ? Column::Of(own->values) : Column(),
                        own};
  });
  web.users = all.size();
  web.users_of_first_day = day.size();
  web.users_of_first_week = week.size();
  web.users_of_top_site = top.size();
  web.events_of_small_site = small;
  return web;
}

Stream UrlStream(size_t events, uint64_t& urls) {
  Stream stream;
  v1::Schema& schema = *stream.counter.mutable_schema();
  schema.set_key_type(v1::KEY_TYPE_INT);
  schema.add_dimensions()->set_name("url");
  // Zipf over this many, 2^25 events have 4.4 million different ones.
  const size_t possible = events / 2;
  IdSet seen(possible);
  FillBatches(stream, events, 8 + 4 + kUrlBytes, [&](size_t first, size_t count) {
    struct Columns {
      std::vector<int64_t> keys;
      ColumnBuilder urls{Column::Form::kString};
    };
    const auto own = std::make_shared<Columns>();
    for (uint64_t i = first; i < first + count; ++i) {
      const int32_t page = Zipf(Random(i, 0), static_cast<double>(possible));
      seen.Add(page);
      own->keys.push_back(static_cast<int64_t>(i));
      own->urls.AddBytes(
          fmt::format("https://example.org/{:010}", Random(page, 1) % 10 * 1'000'000'000 + page));
    }
    return client::Rows{.keys = Column::Of(own->keys), .labels = {own->urls.View()}, .owner = own};
  });
  urls = seen.size();
  return stream;
}

}  // namespace headcount::suite
