// Answers one query of a remote read, as docs/prometheus.md describes.
#pragma once

#include "prometheus/remote_read.pb.h"
#include "server/catalog/catalog.h"

namespace headcount::server {

// Whether it asks for one of our metrics. Prometheus sends every query, whatever its metric.
bool IsOurs(const remote::Query& query);

// Takes its points from `samples_left`.
absl::Status AddSeries(const Catalog& catalog, const remote::Query& query, int64_t look_back,
                       const Interrupted& interrupted, size_t& samples_left, remote::Result& to);

}  // namespace headcount::server
