// The commands, beside those of forms/answers.h.
#pragma once

#include "client/client.h"
#include "forms/answers.h"

namespace headcount::command {

using namespace forms;  // NOLINT(google-build-using-namespace): the command is made of these.

struct Context : forms::Context {
  // A first call fails at once if the server is away. What has begun rides out a restart.
  client::Client prompt;
  client::Client patient;
};

// manage.cpp
absl::Status Alter(const Context& context);
absl::Status Drop(const Context& context);
absl::Status Compact(const Context& context);
absl::Status Producers(const Context& context);
absl::Status Merge(const Context& context);
absl::Status Import(const Context& context);
absl::Status Delete(const Context& context);
absl::Status Status(const Context& context);
absl::Status Backup(const Context& context);

// confirm.cpp. On a terminal, each asks before data is removed.
absl::Status ConfirmRetention(const Context& context, const v1::Counter& counter, int64_t retain);
absl::Status ConfirmRollups(const Context& context, const v1::Counter& counter,
                            const v1::AlterCounterRequest& request);
absl::Status ConfirmDrop(const Context& context, const v1::Counter& counter);

// ingest/
absl::Status Ingest(const Context& context);

// synthetic.cpp
absl::Status Generate(const Context& context);
absl::Status Bench(const Context& context);

absl::Status WriteOut(std::string_view text);
// To standard error, with control codes escaped.
void Say(std::string_view message);

}  // namespace headcount::command
