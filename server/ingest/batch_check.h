// Decodes a batch, and checks it against its counter.
#pragma once

#include "server/catalog/catalog.h"
#include "server/ingest/incoming.h"

namespace headcount::server {

// Fills in `checked`, whose columns then point into the message and into its own memory. Its ack
// has the batch's id even after an error.
absl::Status CheckBatch(const Catalog& catalog, std::string_view message, CheckedBatch& checked);

}  // namespace headcount::server
