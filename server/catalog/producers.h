// The calls about producers. Opening and closing return once they are on disk.
#pragma once

#include "server/catalog/catalog.h"

namespace headcount::server {

absl::StatusOr<v1::Producer> OpenProducer(Catalog& catalog, const v1::OpenProducerRequest& request,
                                          const Interrupted& interrupted);
absl::Status CloseProducer(Catalog& catalog, const v1::CloseProducerRequest& request,
                           const Interrupted& interrupted);

absl::StatusOr<v1::ListProducersResponse> ListProducers(Catalog& catalog,
                                                        const v1::ListProducersRequest& request);
absl::StatusOr<v1::CheckProducerResponse> CheckProducer(Catalog& catalog,
                                                        const v1::CheckProducerRequest& request);

// Needs the order.
absl::StatusOr<const Producer*> FindProducer(const Counter& counter, uint64_t id);

}  // namespace headcount::server
