#include "bench/web_events.h"

#include <atomic>
#include <bit>

#include "common/column_builder.h"
#include "engine/cpu/thread_pool.h"

namespace headcount::suite {
namespace {

constexpr size_t kBatchBytes = size_t{1} << 20;
constexpr int64_t kFirstDay = 1'704'067'200;  // 2024 begins.
constexpr size_t kUrlBytes = 30;

// SplitMix64.
uint64_t Random(uint64_t index, uint64_t stream) {
  uint64_t x = (index * 8 + stream + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

int32_t Zipf(uint64_t random, double count) {
  const double share = static_cast<double>(random >> 11) * 0x1p-53;
  return static_cast<int32_t>(std::exp(share * std::log(count + 1))) - 1;
}

class IdSet {
 public:
  explicit IdSet(size_t ids) : words_(ids / 64 + 1) {}

  void Add(uint64_t id) {
    std::atomic<uint64_t>& word = words_[id / 64];
    const uint64_t bit = uint64_t{1} << id % 64;
    if ((word.load(std::memory_order_relaxed) & bit) == 0) word |= bit;
  }
  uint64_t size() const {
    uint64_t count = 0;
    for (const auto& word : words_) count += std::popcount(word.load());
    return count;
  }

 private:
  std::vector<std::atomic<uint64_t>> words_;
};

// fill(first, rows) gives the batch of those events.
template <typename Fill>
void FillBatches(Stream& stream, size_t events, size_t row_bytes, Fill fill) {
  const size_t rows = kBatchBytes / row_bytes;
  stream.batch_bytes = rows * row_bytes;
  stream.batches.resize((events + rows - 1) / rows);
  on_cpu::RunTasks(stream.batches.size(), [&](size_t i) {
    stream.batches[i] = fill(i * rows, std::min(rows, events - i * rows));
  });
}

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
