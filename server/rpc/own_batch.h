// A batch that the server has made itself, from the body of an HTTP request.
#pragma once

#include "common/columns.h"
#include "server/node.h"

namespace headcount::server {

// Sends it the way of any other, and waits. `head` has every field but the columns. A refusal is an
// error, and OUT_OF_RANGE if the batch is too large.
absl::StatusOr<v1::Ack> IngestOwnBatch(Node& node, const v1::Batch& head, const v1::Schema& schema,
                                       const Columns& rows);

}  // namespace headcount::server
