// Where a counter's bytes go.
#pragma once

#include "server/catalog/catalog.h"

namespace headcount::server {

// Fills in the tiers and the labels of a description's usage.
absl::Status AddDetails(const Catalog& catalog, const Counter& counter,
                        const Interrupted& interrupted, v1::Counter& described);

}  // namespace headcount::server
