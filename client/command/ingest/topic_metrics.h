// What a consumer of Kafka shows to Prometheus. docs/kafka.md lists it.
#pragma once

#include "client/command/ingest/messages.h"

namespace headcount::command {

class TopicMetrics {
 public:
  struct Figures {
    Messages::Counts messages;
    Report sent;
    std::map<int32_t, Positions> uncounted;  // For each assigned partition.
    uint64_t lost_offsets = 0;
    uint64_t errors = 0;
  };

  // The topic, which must outlive it, is asked for its ends, so lag rises while sending is stuck.
  static absl::StatusOr<std::shared_ptr<TopicMetrics>> Serve(const std::string& address,
                                                             input::Topic& topic,
                                                             const std::string& topic_name,
                                                             const std::string& counter);
  virtual ~TopicMetrics() = default;

  virtual void Set(Figures figures) = 0;
};

}  // namespace headcount::command
