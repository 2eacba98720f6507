#include "server/monitoring/metrics.h"

#include <cmath>

namespace headcount::server {
namespace {

using Buckets = prometheus::Histogram::BucketBoundaries;
using Code = absl::StatusCode;

Buckets SecondsBuckets() {
  return {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
          0.05,   0.1,     0.25,   0.5,   1,      2.5,   10,   60};
}

constexpr std::pair<Code, const char*> kReasons[] = {{Code::kInvalidArgument, "invalid"},
                                                     {Code::kNotFound, "not_found"},
                                                     {Code::kResourceExhausted, "memory"},
                                                     {Code::kAborted, "overlap"},
                                                     {Code::kFailedPrecondition, "producer"},
                                                     {Code::kUnavailable, "unavailable"},
                                                     {Code::kUnknown, "other"}};

prometheus::Counter& NewCounter(prometheus::Registry& registry, const std::string& name,
                                const char* help, const prometheus::Labels& labels = {}) {
  return prometheus::BuildCounter()
      .Name("headcount_" + name + "_total")
      .Help(help)
      .Register(registry)
      .Add(labels);
}

prometheus::Family<prometheus::Histogram>& Histograms(prometheus::Registry& registry,
                                                      const std::string& name, const char* help) {
  return prometheus::BuildHistogram().Name("headcount_" + name).Help(help).Register(registry);
}

prometheus::Histogram& Stage(prometheus::Registry& registry, const char* stage) {
  return Histograms(registry, "stage_duration_seconds", "Time in each stage of ingest.")
      .Add({{"stage", stage}}, SecondsBuckets());
}

prometheus::Counter& SkippedRows(prometheus::Registry& registry, const char* reason) {
  return NewCounter(registry, "skipped_rows", "Rows outside the accepted times.",
                    {{"reason", reason}});
}

}  // namespace

void MethodMetrics::Observe(Code code, SteadyClock::time_point start) {
  auto& histogram = by_code_[static_cast<size_t>(code) % by_code_.size()];
  if (histogram == nullptr) {
    histogram = &family_.Add({{"method", method_}, {"code", absl::StatusCodeToString(code)}},
                             SecondsBuckets());
  }
  histogram.load()->Observe(SecondsSince(start));
}

Metrics::Metrics()
    : events(NewCounter(registry_, "events", "Events counted.")),
      repeats(NewCounter(registry_, "repeated_batches", "Retries acknowledged and ignored.")),
      skipped_expired(SkippedRows(registry_, "expired")),
      skipped_future(SkippedRows(registry_, "future")),
      batch_rows(Histograms(registry_, "batch_rows", "Rows per batch.")
                     .Add({}, Buckets{1, 10, 100, 1e3, 1e4, 1e5, 1 << 20})),
      queue_seconds(Stage(registry_, "queue")),
      copy_seconds(Stage(registry_, "copy")),
      compute_seconds(Stage(registry_, "compute")),
      commit_seconds(Stage(registry_, "commit")),
      errors_(
          Histograms(registry_, "relative_error", "Measured error of audited cells.")
              .Add({}, Buckets{0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.05, 0.1, 0.5})),
      squared_errors_(NewCounter(registry_, "relative_error_squared",
                                 "Sum of the squares of the measured errors.")),
      expected_squared_errors_(NewCounter(registry_, "expected_relative_error_squared",
                                          "What theory expects the sum of squares to be.")) {
  for (const auto& [code, reason] : kReasons) Refusals(reason);
  Record({});
}

MethodMetrics& Metrics::Method(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (const auto found = methods_.find(name); found != methods_.end()) return found->second;
  auto& family = Histograms(registry_, "rpc_duration_seconds", "Calls, and batches of a stream.");
  return methods_.try_emplace(name, family, name).first->second;
}

prometheus::Counter& Metrics::Refusals(const char* reason) {
  return NewCounter(registry_, "refused_batches", "Batches refused.", {{"reason", reason}});
}

void Metrics::CountRefusal(Code code) {
  const auto* other = std::end(kReasons) - 1;
  Refusals(std::find_if(kReasons, other, [&](const auto& r) { return r.first == code; })->second)
      .Increment();
}

void Metrics::Record(const AuditReport& report) {
  Set("audited_cells", "Cells in the audit's sample.", static_cast<double>(report.cells));
  for (const AuditFinding& finding : report.findings) {
    const double error = std::abs(
        static_cast<double>(finding.estimate.distinct) / static_cast<double>(finding.exact) - 1);
    errors_.Observe(error);
    squared_errors_.Increment(error * error);
    expected_squared_errors_.Increment(std::pow(finding.estimate.relative_error, 2));
  }
}

void Metrics::Set(const std::string& name, const std::string& help, double value,
                  const prometheus::Labels& labels) {
  prometheus::BuildGauge()
      .Name("headcount_" + name)
      .Help(help)
      .Register(registry_)
      .Add(labels)
      .Set(value);
}

void Metrics::SetTotal(const std::string& name, const std::string& help, double value,
                       const prometheus::Labels& labels) {
  const std::lock_guard lock(mutex_);
  prometheus::Counter& total = NewCounter(registry_, name, help.c_str(), labels);
  total.Increment(value - total.Value());
}

}  // namespace headcount::server
