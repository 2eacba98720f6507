// The API's queries: from request to the engine's query, and back to replies.
#pragma once

#include "server/catalog/catalog.h"

namespace headcount::server {

// Takes each message of a reply. The last is passed with `is_last`.
template <typename Response>
using Sink = std::function<absl::Status(const Response&, bool is_last)>;

absl::Status RunCount(const Catalog& catalog, const v1::CountRequest& request,
                      const Interrupted& interrupted, const Sink<v1::CountResponse>& send);
absl::Status RunOverlap(const Catalog& catalog, const v1::OverlapRequest& request,
                        const Interrupted& interrupted, const Sink<v1::OverlapResponse>& send);
absl::Status RunCohorts(const Catalog& catalog, const v1::CohortsRequest& request,
                        const Interrupted& interrupted, const Sink<v1::CohortsResponse>& send);
absl::StatusOr<v1::DistributionResponse> RunDistribution(const Catalog& catalog,
                                                         const v1::DistributionRequest& request,
                                                         const Interrupted& interrupted);
absl::Status RunExport(const Catalog& catalog, const v1::ExportRequest& request,
                       const Interrupted& interrupted, const Sink<v1::ExportResponse>& send);

}  // namespace headcount::server
