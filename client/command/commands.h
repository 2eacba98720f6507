// The commands.
#pragma once

#include "client/client.h"
#include "client/command/arguments.h"
#include "client/command/output.h"

namespace headcount::command {

struct Context {
  const Arguments& arguments;
  Output& output;
  // A first call fails at once if the server is away. What has begun rides out a restart.
  client::Client prompt;
  client::Client patient;
};

// manage.cpp
absl::Status Create(const Context& context);
absl::Status Alter(const Context& context);
absl::Status Drop(const Context& context);
absl::Status List(const Context& context);
absl::Status Compact(const Context& context);
absl::Status Producers(const Context& context);
absl::Status Merge(const Context& context);
absl::Status Import(const Context& context);
absl::Status Delete(const Context& context);
absl::Status Status(const Context& context);
absl::Status Backup(const Context& context);

// describe.cpp
absl::Status Describe(const Context& context);
Row CounterRow(const v1::Counter& counter);

// confirm.cpp. On a terminal, each asks before data is removed.
absl::Status ConfirmRetention(const Context& context, const v1::Counter& counter, int64_t retain);
absl::Status ConfirmRollups(const Context& context, const v1::Counter& counter,
                            const v1::AlterCounterRequest& request);
absl::Status ConfirmDrop(const Context& context, const v1::Counter& counter);

// query.cpp
absl::Status Count(const Context& context);
absl::Status Overlap(const Context& context);
absl::Status Distribution(const Context& context);
absl::Status Export(const Context& context);
Field EstimateField(std::string_view name, const v1::Estimate& estimate);

// cohorts.cpp
absl::Status Cohorts(const Context& context);

// ingest/
absl::Status Ingest(const Context& context);

// synthetic.cpp
absl::Status Generate(const Context& context);
absl::Status Bench(const Context& context);

// To standard error, with control codes escaped.
void Say(std::string_view message);

}  // namespace headcount::command
