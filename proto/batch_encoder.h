// Serializes a headcount.v1.Batch whose columns stay where they are.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include "common/columns.h"
#include "headcount/v1/headcount.pb.h"

namespace headcount {

// `head` has every field but the columns. The rows must have an owner, which the result holds.
grpc::ByteBuffer EncodeBatch(const v1::Batch& head, const v1::Schema& schema, const Columns& rows);

}  // namespace headcount
