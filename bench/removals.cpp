// What deletes and expiry cost, and what they cost the other counters.
#include <thread>

#include "bench/streams.h"

namespace headcount::suite {
namespace {

using namespace std::chrono_literals;

// One cell for each of so many string labels.
void FillLabels(const client::Client& client, const v1::CreateCounterRequest& counter,
                size_t labels, const std::function<int64_t(size_t)>& millis_of = nullptr) {
  Must(client.Create(counter));
  const auto writer = Must(client.OpenWriter(counter.name()));
  for (size_t i = 0; i < labels; ++i) {
    const std::string label = fmt::format("customer-{}", i);
    Must(writer->Add({static_cast<int64_t>(i),
                      {label},
                      millis_of ? std::optional(millis_of(i)) : std::nullopt}));
  }
  Must(writer->Close());
}

v1::CreateCounterRequest ByCustomer(const char* name) {
  v1::CreateCounterRequest counter = CounterFor(name, false);
  counter.mutable_schema()->add_dimensions()->set_name("customer");
  return counter;
}

void MeasureDelete(const Settings& settings) {
  const Daemon daemon(settings, true);
  FillLabels(daemon.client(), ByCustomer("labels"), 3'000'000);
  std::vector<double> times;
  for (int i = 0; i < 21; ++i) {
    v1::DeleteRequest request;
    request.set_counter("labels");
    v1::Filter& filter = *request.mutable_selection()->add_where();
    filter.set_dimension("customer");
    filter.add_labels()->set_text(fmt::format("customer-{}", i * 140'001));
    times.push_back(Seconds([&] {
      Expect(Must(daemon.client().Delete(request)).cells_removed() == 1, "the deleted cells");
    }));
    std::this_thread::sleep_for(100ms);
  }
  Report("delete one of 3 million labels", Millis(Quantile(times, 0.5)),
         "slowest " + Millis(Quantile(times, 1)) + "; target 50 ms");
}

void MeasureExpiry(const Settings& settings) {
  constexpr size_t kExpiring = 600;
  constexpr int64_t kRetain = 60;
  const Daemon daemon(settings, true);
  v1::CreateCounterRequest counter = ByCustomer("expiring");
  counter.mutable_schema()->set_window_seconds(1);
  counter.set_retain_seconds(kRetain);
  // Ten cells in each second that is retained, and the rest ahead of the clock.
  const int64_t now = absl::ToUnixSeconds(absl::Now());
  FillLabels(daemon.client(), counter, 5'000'000, [&](size_t i) {
    return 1000 * (i < kExpiring ? now - kRetain + 1 + static_cast<int64_t>(i / 10) : now + 3600);
  });
  std::this_thread::sleep_for(3s);
  const Sent sent = Send(daemon.client(), IntStream(5'000'000, "", 1000), "other", 200'000);
  Report("acks beside 5 million cells, ten expiring a second", Millis(Quantile(sent.latencies, 1)),
         fmt::format("the slowest in 25 s; p99 {}; target 20 ms",
                     Millis(Quantile(sent.latencies, 0.99))));
}

}  // namespace

void RunRemovals(const Settings& settings) {
  if (settings.Wants("delete")) MeasureDelete(settings);
  if (settings.Wants("expiring")) MeasureExpiry(settings);
}

}  // namespace headcount::suite
