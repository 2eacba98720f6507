// Opens and closes producers. Each call returns once what it did is on disk.
#pragma once

#include "server/catalog/catalog.h"

namespace headcount::server {

absl::StatusOr<v1::Producer> OpenProducer(Catalog& catalog, const v1::OpenProducerRequest& request,
                                          const Interrupted& interrupted);
absl::Status CloseProducer(Catalog& catalog, const v1::CloseProducerRequest& request,
                           const Interrupted& interrupted);

}  // namespace headcount::server
