// Answers one query of a remote read, as docs/prometheus.md describes.
#pragma once

#include "prometheus/remote_read.pb.h"
#include "server/catalog/catalog.h"

namespace headcount::server {

// Whether it asks for one of our metrics. Prometheus sends every query, whatever its metric.
bool IsOurs(const remote::Query& query);

// What a reply still has room for.
struct ReplyRoom {
  size_t samples = kMaxRemoteSamples;
  size_t bytes = kMaxRemoteBytes;
};

// Appends to a serialized remote::Result, since series take several times the room as messages.
absl::Status AddSeries(const Catalog& catalog, const remote::Query& query, int64_t look_back,
                       const Interrupted& interrupted, ReplyRoom& room, std::string& to);

}  // namespace headcount::server
