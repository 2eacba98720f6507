// A Kafka topic, as one consumer sees it. For one thread.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/range_set.h"

namespace headcount::input {

struct TopicOptions {
  std::string brokers;
  std::string name;
  std::string group;
  std::string settings;  // Lines of librdkafka's NAME=VALUE.
};

class Topic {
 public:
  using Offsets = std::map<int32_t, uint64_t>;  // By partition.

  struct Message {
    int32_t partition;
    uint64_t offset;
    std::optional<std::string_view> value;  // A tombstone has none.
    std::optional<int64_t> time;            // In milliseconds.
  };

  // It is called within the topic's own calls. An error is returned from Poll or Read.
  class Listener {
   public:
    virtual ~Listener() = default;

    // From now on these are the consumer's partitions, in place of any others. Gives the offset at
    // which to read each. It is also told so when Kafka lacks an offset that was asked for.
    virtual absl::StatusOr<Offsets> Assign(std::span<const int32_t> partitions) = 0;
    virtual absl::Status Take(const Message& message) = 0;
    // The partition has no further message before this offset.
    virtual void ReachEnd(int32_t partition, uint64_t offset) = 0;
    // Of a failure that librdkafka will try to get past.
    virtual void Warn(std::string_view failure) = 0;
    virtual bool IsStopping() const = 0;
  };

  struct Description {
    std::string identity;  // The cluster's id and the topic's.
    std::vector<int32_t> partitions;
  };

  // Leaves the group.
  virtual ~Topic() = default;

  virtual absl::StatusOr<Description> Describe(std::chrono::milliseconds patience) = 0;
  // The offsets that each has now.
  virtual absl::StatusOr<std::map<int32_t, Positions>> Extents(
      std::span<const int32_t> partitions) = 0;
  // As of the last fetch. Any thread may ask.
  virtual std::optional<uint64_t> LastKnownEnd(int32_t partition) = 0;

  // One of these two comes before Poll. The second has these partitions assigned, whatever the
  // group says.
  virtual absl::Status Join() = 0;
  virtual absl::Status Read(std::span<const int32_t> partitions) = 0;
  // Hands over what has come, or waits this long at most.
  virtual absl::Status Poll(std::chrono::milliseconds patience) = 0;
  // Only for tools that show lag, so a failure is of no account.
  virtual void Commit(const Offsets& offsets, bool waits) = 0;
};

}  // namespace headcount::input
