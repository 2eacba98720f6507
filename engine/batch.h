// Events on their way into a table.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "engine/schema.h"

namespace headcount {

struct Batch {
  Column keys;
  absl::InlinedVector<Column, 2> labels;  // In the schema's order. Added ones are optional.
  Column times;                           // Optional.
  Column values;                          // Optional; in the schema's decimals.

  int64_t ticks_per_second = 1000;  // The unit of `times`.
  int64_t now = 0;                  // Seconds; the time of rows that have none.
  // Rows before `oldest` or after `newest`, in seconds, are skipped.
  int64_t oldest = kEarliestTime;
  int64_t newest = kLatestTime;

  // The columns are in the back end's own memory, and the work that fills them has finished. Their
  // contents are then trusted, string labels are not possible, and on a GPU each string column's
  // allocation must be a multiple of 8 bytes long.
  bool on_device = false;

  size_t rows() const { return keys.rows; }
};

struct Skipped {
  uint64_t expired = 0;
  uint64_t future = 0;
};

// Checks everything that could make a batch fail, but for memory.
absl::StatusOr<Skipped> Inspect(const Schema& schema, const Batch& batch);

// An INVALID_ARGUMENT that names a field and carries a row, and the row that a status carries.
absl::Status BadRow(std::string_view field, size_t row, std::string_view problem);
std::optional<uint64_t> RowOf(const absl::Status& status);

// The same span of time in a batch's ticks, cut to what 64 bits hold. Both ends are included.
struct TickRange {
  int64_t oldest;
  int64_t newest;
};
TickRange AcceptedTicks(const Batch& batch);

}  // namespace headcount
