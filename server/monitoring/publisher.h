// Chosen counts as gauges. These are the only metrics that carry users' labels.
#pragma once

#include <prometheus/metric_family.h>

#include "server/catalog/catalog.h"

namespace headcount::server {

class Publisher {
 public:
  // `json` is an object of names and CountRequest messages, or empty for none.
  absl::Status Load(const std::string& json);

  void Refresh(const Catalog& catalog, const Interrupted& interrupted);
  // Only the rows of the last refresh, so that labels do not pile up.
  std::vector<prometheus::MetricFamily> Collect() const;

 private:
  std::map<std::string, v1::CountRequest> queries_;
  mutable std::mutex mutex_;
  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace headcount::server
