// What the server tells Prometheus. docs/metrics.md describes each metric.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <array>
#include <atomic>
#include <chrono>
#include <mutex>

#include "engine/engine.h"

namespace headcount::server {

// One method's durations. Looking labels up is slow, so each code's histogram is found once.
class MethodMetrics {
 public:
  MethodMetrics(prometheus::Family<prometheus::Histogram>& family, std::string method)
      : family_(family), method_(std::move(method)) {}

  void Observe(absl::StatusCode code, SteadyClock::time_point start);

 private:
  prometheus::Family<prometheus::Histogram>& family_;
  std::string method_;
  std::array<std::atomic<prometheus::Histogram*>, 17> by_code_{};
};

class Metrics {
  prometheus::Registry registry_;  // Before the references into it.

 public:
  Metrics();

  MethodMetrics& Method(const std::string& name);
  void CountRefusal(absl::StatusCode code);
  void Record(const AuditReport& report);
  // For values that are read when a scrape comes.
  void Set(const std::string& name, const std::string& help, double value,
           const prometheus::Labels& labels = {});
  // The same for a total that only rises.
  void SetTotal(const std::string& name, const std::string& help, double value,
                const prometheus::Labels& labels = {});
  std::vector<prometheus::MetricFamily> Collect() const { return registry_.Collect(); }

  prometheus::Counter& events;
  prometheus::Counter& repeats;
  prometheus::Counter& skipped_expired;
  prometheus::Counter& skipped_future;
  prometheus::Histogram& batch_rows;
  prometheus::Histogram& queue_seconds;
  prometheus::Histogram& copy_seconds;
  prometheus::Histogram& compute_seconds;
  prometheus::Histogram& commit_seconds;

 private:
  prometheus::Counter& Refusals(const char* reason);

  prometheus::Histogram& errors_;
  prometheus::Counter& squared_errors_;
  prometheus::Counter& expected_squared_errors_;
  std::mutex mutex_;
  std::map<std::string, MethodMetrics> methods_;
};

}  // namespace headcount::server
