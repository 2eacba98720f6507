// Reads a serialized headcount.v1.Batch where it lies. Packed columns are not copied, which the
// generated parser would do; plain ones are packed here.
#pragma once

#include <memory_resource>
#include <optional>

#include "common/range_set.h"
#include "engine/batch.h"

namespace headcount::server {

// Views of the message's bytes, or of the memory that came with it. The columns are still
// serialized.
struct Envelope {
  uint64_t id = 0;
  std::string_view counter;
  std::string_view producer;
  std::string_view idempotency_key;
  std::optional<Positions> positions;
  std::string_view keys;
  absl::InlinedVector<std::pair<std::string_view, std::string_view>, kMaxDimensions> labels;
  std::string_view times;
  std::string_view values;
  uint32_t time_unit = 0;
  uint32_t value_decimals = 0;
  uint32_t checksums = 0;
};

// On an error, `envelope` still has the id if the message does.
absl::Status OpenEnvelope(std::string_view message, std::pmr::memory_resource& memory,
                          Envelope& envelope);

// The result points into the message and into `memory`. Inspect must come next.
absl::StatusOr<Batch> DecodeColumns(const Envelope& envelope, const Schema& schema,
                                    std::pmr::memory_resource& memory);

}  // namespace headcount::server
