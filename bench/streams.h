// Workloads that go through gRPC, and the sending of them, flat out or at a given rate.
#pragma once

#include <stop_token>

#include "bench/process.h"
#include "client/workload/load.h"

namespace headcount::suite {

struct Stream {
  v1::CreateCounterRequest counter;
  std::shared_ptr<const Events> events;  // For checking.
  std::vector<client::Rows> batches;
  size_t batch_bytes = 0;
  int producers = 1;  // With several, each has one connection.
  int counters = 1;   // If more, a multiple of the producers, which each have their own.
};

// New int keys. `groups` is a workload, or empty.
Stream IntStream(size_t events, std::string_view groups, size_t batch_rows = 0);
// Uuids as text, two string dimensions of 100 labels each, times and values.
Stream StringStream(size_t events);

struct Sent {
  double rate = 0;                // Events a second.
  std::vector<double> latencies;  // From each batch's sending to its acknowledgement.
};

// Into a new counter of this name, or several with their numbers added. A rate of 0 is
// flat out.
Sent Send(const client::Client& client, const Stream& stream, const std::string& name,
          double rate = 0, const std::stop_token& stop = {});

}  // namespace headcount::suite
