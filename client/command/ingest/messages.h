// Turns Kafka's messages into rows, and accounts for those that give none.
#pragma once

#include <cstdio>

#include "client/command/ingest/run.h"
#include "input/batch_builder.h"
#include "input/json_fields.h"
#include "input/topic.h"

namespace headcount::command {

class Messages {
 public:
  struct Counts {
    uint64_t read = 0;
    uint64_t bad = 0;
    uint64_t filtered = 0;
    uint64_t tombstones = 0;
  };

  // The options must outlive it. Bad messages are appended to the file, if one is named.
  static absl::StatusOr<std::unique_ptr<Messages>> Create(const input::Options& options,
                                                          std::string topic,
                                                          const std::string& bad_rows_file);

  input::BatchBuilder NewBatch() const { return *empty_; }
  // True if it added a row.
  bool Add(const input::Topic::Message& message, input::BatchBuilder& batch);
  const Counts& counts() const { return counts_; }

  // Whether the messages so far may be passed for good. While every one is bad or lacks the field
  // of a filter, the flags are likelier to be wrong than the messages. An error if they surely are.
  absl::StatusOr<bool> MayPass(bool is_first_run);

 private:
  Messages(const input::Options& options, std::string topic)
      : options_(options), topic_(std::move(topic)) {}
  void Report(const input::Topic::Message& message, const input::Fault& fault);
  absl::Status CheckFields();

  const input::Options& options_;
  const std::string topic_;
  input::Layout layout_;
  std::optional<input::BatchBuilder> empty_;
  std::unique_ptr<input::JsonFields> json_;
  input::Row row_;
  std::string padded_;  // A copy of the message, with room after it.
  Counts counts_;
  bool has_checked_fields_ = false;
  bool has_held_back_ = false;
  SteadyClock::time_point quiet_until_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> bad_rows_{nullptr, std::fclose};
  bool has_unsynced_bad_rows_ = false;
  absl::Status writing_;
};

}  // namespace headcount::command
