// A server, less its network: what the calls act on.
#pragma once

#include "server/catalog/changes.h"
#include "server/ingest/pipeline.h"
#include "server/rpc/access.h"

namespace headcount::server {

struct Node {
  Node(Catalog& catalog, Metrics& metrics, Access access)
      : catalog(catalog), metrics(metrics), access(std::move(access)) {}

  Catalog& catalog;
  Metrics& metrics;
  const Access access;
  Compactor compactor{catalog};
  Flusher flusher{catalog, compactor};
  Changes changes{catalog, compactor, flusher};
  std::unique_ptr<Pipeline> pipeline;
  std::atomic<int> streams = 0;
  std::atomic<int> calls = 0;
  const SteadyClock::time_point started = SteadyClock::now();

  // Checks the role, and records a refusal in the method's metric. `authorization` is the header.
  absl::Status Authorize(const char* method, Role role, std::string_view authorization);
  // What surrounds every call but ingest, over gRPC or HTTP: that, the limit on calls, and the
  // metric.
  absl::Status RunAsIs(const char* method, Role role, std::string_view authorization,
                       absl::FunctionRef<absl::Status()> body);
  // The same for a body that must see all that any server of a cluster has acknowledged.
  absl::Status Run(const char* method, Role role, std::string_view authorization,
                   absl::FunctionRef<absl::Status()> body);

  v1::ListCountersResponse List() const;
  absl::StatusOr<v1::Counter> Describe(const std::string& name, bool details,
                                       const Interrupted& interrupted) const;
  v1::ServerStatus Status();
  // Why some calls are refused, if they are.
  absl::Status problem() const;
  // A call's outcome, as its caller should hear it.
  absl::Status Explain(absl::Status status);
};

std::string_view Name(Backend backend);

}  // namespace headcount::server
