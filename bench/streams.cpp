#include "bench/streams.h"

#include <barrier>
#include <mutex>
#include <thread>

#include "client/rows.h"
#include "engine/cpu/thread_pool.h"

namespace headcount::suite {
namespace {

constexpr size_t kBatchBytes = size_t{1} << 20;
constexpr size_t kUuidBytes = 36;
constexpr int kLabels = 100;

struct StringBatch {
  std::string keys;
  std::vector<uint32_t> offsets = {0};
  std::array<ColumnBuilder, 2> names{ColumnBuilder(Column::Form::kString),
                                     ColumnBuilder(Column::Form::kString)};
  std::array<std::string, 2> indexes;
  std::vector<int64_t> times;
  std::vector<int64_t> values;
};

client::Rows StringRows(std::span<const int64_t> users, uint64_t first_row, int64_t now) {
  const auto batch = std::make_shared<StringBatch>();
  std::vector<int64_t> draws(users.size());
  Workload{Workload::Shape::kUniform, 0, 7}.Fill(first_row, draws);
  for (size_t i = 0; i < users.size(); ++i) {
    const uint64_t a = static_cast<uint64_t>(users[i]) * 0x9e3779b97f4a7c15;
    const uint64_t draw = draws[i];
    fmt::format_to(std::back_inserter(batch->keys), "{:08x}-{:04x}-4000-8000-{:012x}", a >> 32,
                   a & 0xffff, users[i]);
    batch->offsets.push_back(batch->keys.size());
    batch->indexes[0] += static_cast<char>(draw % kLabels);
    batch->indexes[1] += static_cast<char>((draw >> 16) % kLabels);
    batch->times.push_back(now - static_cast<int64_t>((draw >> 32) % 60'000));
    batch->values.push_back(static_cast<int64_t>(draw >> 48));
  }
  client::Rows rows{.keys = {.form = Column::Form::kString,
                             .rows = users.size(),
                             .entries = users.size(),
                             .data_bytes = batch->keys.size(),
                             .offsets = Column::Bytes(batch->offsets.data()),
                             .data = batch->keys.data()},
                    .times = Column::Of(batch->times),
                    .values = Column::Of(batch->values),
                    .owner = batch};
  for (int d = 0; d < 2; ++d) {
    for (int label = 0; label < kLabels; ++label) {
      batch->names[d].AddBytes(fmt::format("{}-{}", d == 0 ? "site" : "region", label));
    }
    Column& labels = rows.labels.emplace_back(batch->names[d].View());
    labels.form = Column::Form::kDictionary;
    labels.index_bytes = 1;
    labels.rows = users.size();
    labels.fixed = batch->indexes[d].data();
  }
  return rows;
}

}  // namespace

Stream IntStream(size_t events, std::string_view groups, size_t batch_rows) {
  std::optional<Workload> labels;
  if (!groups.empty()) labels = Must(Workload::Parse(groups, 2));
  Stream stream{CounterFor("", labels.has_value()),
                Events::Generate(0, events, {Workload::Shape::kUniform, 0, 1}, labels)};
  const size_t row_bytes = labels ? 12 : 8;
  if (batch_rows == 0) batch_rows = kBatchBytes / row_bytes;
  stream.batch_bytes = batch_rows * row_bytes;
  const client::Rows all = RowsOf(stream.events);
  for (size_t begin = 0; begin < events; begin += batch_rows) {
    stream.batches.push_back(client::Cut(all, begin, std::min(batch_rows, events - begin)));
  }
  return stream;
}

Stream StringStream(size_t events) {
  constexpr size_t kRows = kBatchBytes / (kUuidBytes + 4 + 2 + 8 + 8);
  Stream stream{
      .events = Events::Generate(0, events, {Workload::Shape::kUniform, events / 2, 3}, {}),
      .batch_bytes = kBatchBytes};
  v1::Schema& schema = *stream.counter.mutable_schema();
  for (const char* name : {"site", "region"}) schema.add_dimensions()->set_name(name);
  schema.set_window_seconds(3600);
  schema.set_value_decimals(2);
  stream.batches.resize((events + kRows - 1) / kRows);
  const int64_t now = absl::ToUnixMillis(absl::Now());
  on_cpu::RunTasks(stream.batches.size(), [&](size_t i) {
    const auto users = std::span(stream.events->keys).subspan(i * kRows);
    stream.batches[i] = StringRows(users.first(std::min(kRows, users.size())), i * kRows, now);
  });
  return stream;
}

Sent Send(const client::Client& client, const Stream& stream, const std::string& name, double rate,
          const std::stop_token& stop) {
  v1::CreateCounterRequest counter = stream.counter;
  const auto name_for = [&](size_t i) {
    return stream.counters > 1 ? name + std::to_string(i) : name;
  };
  for (int i = 0; i < stream.counters; ++i) {
    counter.set_name(name_for(i));
    Must(client.Create(counter));
  }
  Sent sent;
  std::mutex mutex;
  SteadyClock::time_point start;
  std::barrier opened(stream.producers, [&]() noexcept { start = SteadyClock::now(); });
  const auto produce = [&](size_t first) {
    client::WriterOptions options{.connections = stream.producers > 1 ? 1U : 0U,
                                  .on_ack = [&](double seconds) {
                                    const std::lock_guard lock(mutex);
                                    sent.latencies.push_back(seconds);
                                  }};
    std::vector<std::unique_ptr<client::Writer>> writers;
    for (size_t i = first; writers.empty() || std::cmp_less(i, stream.counters);
         i += stream.producers) {
      writers.push_back(Must(client.OpenWriter(name_for(i), options)));
      options.beside = writers.front().get();
    }
    opened.arrive_and_wait();
    const std::chrono::duration<double> pause(rate > 0 ? stream.batches[0].keys.rows / rate : 0);
    for (size_t i = first; i < stream.batches.size() && !stop.stop_requested();
         i += stream.producers) {
      if (rate > 0) std::this_thread::sleep_until(start + i * pause);
      Must(writers[i / stream.producers % writers.size()]->Write(stream.batches[i]));
    }
    for (const auto& writer : writers) Must(writer->Flush());
    const std::lock_guard lock(mutex);
    const double seconds = SecondsSince(start);
    sent.rate = 0;
    for (const client::Rows& batch : stream.batches) sent.rate += batch.keys.rows / seconds;
  };
  {
    std::vector<std::jthread> producers(stream.producers);
    for (size_t i = 0; i < producers.size(); ++i) producers[i] = std::jthread(produce, i);
  }
  return sent;
}

}  // namespace headcount::suite
