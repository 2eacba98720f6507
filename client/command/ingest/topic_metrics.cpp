#include "client/command/ingest/topic_metrics.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include "common/status.h"

namespace headcount::command {
namespace {

using prometheus::MetricType;

class Board final : public prometheus::Collectable {
 public:
  Board(input::Topic& topic, const std::string& topic_name, const std::string& counter)
      : topic_(topic), labels_{{"topic", topic_name}, {"counter", counter}} {}

  void Set(TopicMetrics::Figures figures) {
    const std::lock_guard lock(mutex_);
    figures_ = std::move(figures);
  }

  std::vector<prometheus::MetricFamily> Collect() const override {
    std::vector<prometheus::MetricFamily> families;
    const auto family = [&](std::string_view name, const char* help) {
      families.push_back({fmt::format("headcount_kafka_{}", name), help,
                          name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge});
    };
    const auto add = [&](uint64_t value, const char* label = nullptr, std::string text = "") {
      prometheus::ClientMetric& metric = families.back().metric.emplace_back();
      metric.label = labels_;
      if (label != nullptr) metric.label.push_back({label, std::move(text)});
      metric.counter.value = metric.gauge.value = static_cast<double>(value);
    };
    const std::lock_guard lock(mutex_);
    family("messages_total", "Messages, by what became of them");
    add(figures_.messages.read, "outcome", "read");
    add(figures_.messages.bad, "outcome", "bad");
    add(figures_.messages.filtered, "outcome", "filtered");
    add(figures_.messages.tombstones, "outcome", "tombstone");
    family("skipped_total", "Rows that the server skipped for their times");
    add(figures_.sent.expired, "reason", "expired");
    add(figures_.sent.future, "reason", "future");
    family("lag", "Offsets between a partition's end and what the server has acknowledged");
    for (const auto& [partition, offsets] : figures_.uncounted) {
      add(std::max(offsets.end, topic_.LastKnownEnd(partition).value_or(0)) - offsets.first,
          "partition", std::to_string(partition));
    }
    family("partitions", "Partitions that are assigned to this copy");
    add(figures_.uncounted.size());
    family("lost_offsets_total", "Offsets that --accept-gap has given up");
    add(figures_.lost_offsets);
    family("errors_total", "Errors that librdkafka has reported");
    add(figures_.errors);
    return families;
  }

 private:
  input::Topic& topic_;
  const std::vector<prometheus::ClientMetric::Label> labels_;
  mutable std::mutex mutex_;
  TopicMetrics::Figures figures_;
};

class ServedMetrics final : public TopicMetrics {
 public:
  ServedMetrics(const std::string& address, std::shared_ptr<Board> board)
      : board_(std::move(board)), exposer_(address) {
    exposer_.RegisterCollectable(board_);
  }

  void Set(Figures figures) override { board_->Set(std::move(figures)); }

 private:
  const std::shared_ptr<Board> board_;
  prometheus::Exposer exposer_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<TopicMetrics>> TopicMetrics::Serve(const std::string& address,
                                                                  input::Topic& topic,
                                                                  const std::string& topic_name,
                                                                  const std::string& counter) try {
  // A bare port would mean every interface.
  if (!address.contains(':') || address.starts_with(':')) {
    return Invalid("--metrics-listen takes HOST:PORT");
  }
  return std::make_shared<ServedMetrics>(address,
                                         std::make_shared<Board>(topic, topic_name, counter));
} catch (const std::runtime_error&) {
  return Error(absl::StatusCode::kUnavailable,
               "cannot listen for metrics on {}; is another program using the port?", address);
}

}  // namespace headcount::command
