// A partition of a Kafka topic as a producer, whose positions are its offsets.
#pragma once

#include "client/command/ingest/run.h"
#include "input/batch_builder.h"

namespace headcount::command {

struct Partition {
  // The producer, which may turn out to be of another topic.
  absl::Status Open(const Context& context, const std::string& identity,
                    const client::Writer* beside);
  // Finds where to read on, given the offsets that Kafka has, or says why it cannot. Gives how many
  // offsets --accept-gap has given up.
  absl::StatusOr<uint64_t> Resume(const Context& context, const std::string& identity,
                                  Positions extent);
  // All up to `next`.
  absl::Status Send();

  std::string topic;
  int32_t number;
  input::BatchBuilder batch;
  std::vector<uint64_t> offsets;  // Of its rows.
  std::unique_ptr<client::Writer> writer;
  bool is_new = false;  // Nothing that it holds had been counted.
  uint64_t sent_to = 0;
  uint64_t next = 0;  // The offset after the last that was read.
  uint64_t end = 0;   // Kafka's, when it was resumed.
};

}  // namespace headcount::command
