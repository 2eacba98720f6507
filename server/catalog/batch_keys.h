// The idempotency keys of a counter's recent batches. Only records add and remove them, so every
// server of a cluster has the same.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"

namespace headcount::internal {
class Record;
}

namespace headcount::server {

struct BatchKey {
  static BatchKey Of(std::string_view key, uint64_t checksum_of_rows);
  // The entries of a record's StoredKeys.
  static std::vector<BatchKey> In(const internal::Record& record);

  // They are the same key whatever their rows.
  bool operator==(const BatchKey& other) const { return high == other.high && low == other.low; }
  template <typename H>
  friend H AbslHashValue(H state, const BatchKey& key) {
    return H::combine(std::move(state), key.high);
  }

  uint64_t high;
  uint32_t low;
  uint32_t rows;
};

class BatchKeys {
 public:
  size_t size() const { return keys_.size(); }
  // With the checksum of the rows that it came with.
  std::optional<BatchKey> Find(BatchKey key) const;
  std::optional<int64_t> first_minute() const;

  void Add(BatchKey key, int64_t minute);
  void Apply(const internal::Record& record);
  // Adds each minute's to the record that `next` gives.
  void Store(absl::FunctionRef<internal::Record&()> next) const;

 private:
  absl::flat_hash_set<BatchKey> keys_;
  std::map<int64_t, std::string> by_minute_;  // As they are stored.
};

}  // namespace headcount::server
